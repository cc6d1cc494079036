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

-- A wait belongs to the digest of the variables that it began under. `latest_start` and `restarts` are of something that runs.
ALTER TABLE due ADD COLUMN variables TEXT NOT NULL DEFAULT '';
ALTER TABLE due ADD COLUMN latest_start INTEGER;
ALTER TABLE due ADD COLUMN restarts INTEGER;

-- How many resources each list or probe kept and found dead, when it was last believed. `doubted` is when an apply first
-- found the sudden drop that is still in doubt.
CREATE TABLE tallies (
    key BLOB PRIMARY KEY,
    variables TEXT NOT NULL,
    rule TEXT NOT NULL,
    kept INTEGER NOT NULL,
    dead INTEGER NOT NULL,
    doubted INTEGER
) WITHOUT ROWID;

-- Which groups speak for each entry of the ledger, and when they last did. `standing` is that of `Standing`.
CREATE TABLE reports (
    rule TEXT NOT NULL,
    id TEXT NOT NULL,
    grp TEXT NOT NULL,
    at INTEGER NOT NULL,
    standing INTEGER NOT NULL,
    PRIMARY KEY (rule, id, grp)
) WITHOUT ROWID;
CREATE INDEX reports_by_group ON reports (rule, grp);
INSERT INTO reports SELECT rule, id, grp, written, 0 FROM ledger WHERE live;

-- The groups that have ever been synced.
CREATE TABLE synced_groups (
    rule TEXT NOT NULL,
    grp TEXT NOT NULL,
    PRIMARY KEY (rule, grp)
) WITHOUT ROWID;
INSERT INTO synced_groups SELECT DISTINCT rule, grp FROM reports;

-- It has a row once a program has asked what is gone: all such rows of the history up to this one are acknowledged.
CREATE TABLE listener (
    heard INTEGER NOT NULL
);
ALTER TABLE history ADD COLUMN acknowledged INTEGER NOT NULL DEFAULT 0;

-- What applies have seen of one part of a provider's place, such as one repository of a registry. `sightings` is JSON.
CREATE TABLE parts (
    place TEXT NOT NULL,
    part TEXT NOT NULL,
    saved INTEGER NOT NULL,
    sightings TEXT NOT NULL,
    PRIMARY KEY (place, part)
);
