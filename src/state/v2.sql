-- The folders that a run removes folders from, until it is known that nothing is left over there.
CREATE TABLE unfinished (
    folder BLOB PRIMARY KEY,
    rule TEXT NOT NULL,
    run TEXT NOT NULL
) WITHOUT ROWID;

-- For each folder that was found young, the entry in it that made it so.
CREATE TABLE young (
    folder BLOB PRIMARY KEY,
    entry BLOB NOT NULL
) WITHOUT ROWID;

-- The ctime that a trim has left a log with, and the times that the log had before.
CREATE TABLE trimmed (
    path BLOB PRIMARY KEY,
    changed_by_trim INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    used INTEGER NOT NULL
);

-- Each local engine that an apply has seen, and what its containers had mounted then.
CREATE TABLE local_engines (
    address TEXT PRIMARY KEY
) WITHOUT ROWID;
CREATE TABLE binds (
    engine TEXT NOT NULL,
    container BLOB NOT NULL,
    source BLOB NOT NULL
);

-- For `due_for`: since when every apply has found that a resource should go.
CREATE TABLE due (
    key BLOB PRIMARY KEY,
    since INTEGER NOT NULL
) WITHOUT ROWID;

-- The folders in which a rule has quarantined a worktree, since git no longer leads there.
CREATE TABLE trashes (
    folder BLOB NOT NULL,
    rule TEXT NOT NULL,
    PRIMARY KEY (folder, rule)
) WITHOUT ROWID;

-- When an apply last saw each of a cluster's claims in use.
CREATE TABLE claims (
    cluster TEXT NOT NULL,
    uid TEXT NOT NULL,
    used INTEGER NOT NULL,
    PRIMARY KEY (cluster, uid)
) WITHOUT ROWID;
