-- The folders that a run removes folders from, until it is known that nothing is left over there.
CREATE TABLE unfinished (
    folder BLOB PRIMARY KEY,
    rule TEXT NOT NULL,
    run TEXT NOT NULL
) WITHOUT ROWID;
