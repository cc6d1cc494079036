-- What each search for paths found, at the apply that last wrote the row. `first` is the policy's first
-- apply. `paths` has a number of 8 bytes for each file, and `arrivals` such a number and a time for each
-- that arrived later than its own times say. Both are little-endian.
CREATE TABLE sightings (
    search TEXT PRIMARY KEY,
    folder BLOB NOT NULL,
    first INTEGER NOT NULL,
    at INTEGER NOT NULL,
    paths BLOB NOT NULL,
    arrivals BLOB NOT NULL
);

-- The numbers of the files that lapse has made itself, such as a store that it has edited.
CREATE TABLE made (
    file INTEGER NOT NULL
);

-- The mounts that conditions, lists and records have led to.
CREATE TABLE mounts (
    point BLOB PRIMARY KEY,
    memory INTEGER NOT NULL
);

-- Each `within` folder that had something in it, and which folder had that path then.
CREATE TABLE filled (
    folder BLOB PRIMARY KEY,
    serial BLOB NOT NULL
);

-- The searches that have found a store.
CREATE TABLE stores (
    search TEXT PRIMARY KEY
);

-- The folders that a run is to prune, until it ends.
CREATE TABLE unpruned (
    folder BLOB PRIMARY KEY
) WITHOUT ROWID;

-- For each boot of a machine: when that was by a clock that lapse believes. If the clock has jumped
-- ahead, also when it was by that clock, and how long after the boot an apply first saw the jump.
CREATE TABLE clocks (
    boot TEXT PRIMARY KEY,
    booted INTEGER NOT NULL,
    jumped_to INTEGER,
    jumped_after INTEGER
);
