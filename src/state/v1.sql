-- Times are nanoseconds since 1970. An entry with no group has the group ''.
CREATE TABLE ledger (
    rule TEXT NOT NULL,
    id TEXT NOT NULL,
    grp TEXT NOT NULL,
    fields TEXT NOT NULL,
    live INTEGER NOT NULL,
    created INTEGER NOT NULL,
    stopped INTEGER,
    written INTEGER NOT NULL,
    PRIMARY KEY (rule, id)
) WITHOUT ROWID;

CREATE TABLE closed_groups (
    rule TEXT NOT NULL,
    grp TEXT NOT NULL,
    PRIMARY KEY (rule, grp)
) WITHOUT ROWID;

CREATE TABLE history (
    number INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name BLOB NOT NULL,
    rule TEXT NOT NULL,
    reason TEXT NOT NULL,
    outcome TEXT NOT NULL,
    bytes INTEGER,
    detail TEXT,
    -- JSON: how to put a removed entry back.
    removed TEXT
);

-- For each engine, JSON: the first sight and last use of each image and volume.
CREATE TABLE engines (
    address TEXT PRIMARY KEY,
    memory TEXT NOT NULL
);

CREATE TABLE restored (
    path BLOB PRIMARY KEY,
    at INTEGER NOT NULL
);
