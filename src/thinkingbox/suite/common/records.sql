CREATE TABLE amendments (
    id TEXT PRIMARY KEY, -- AMD-00000
    person_id TEXT NOT NULL REFERENCES {people},
    record_id TEXT NOT NULL,
    field TEXT NOT NULL,
    value TEXT NOT NULL,
    entered_on DATE NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE waivers (
    id TEXT PRIMARY KEY, -- WVR-00000
    holder TEXT NOT NULL,
    clause TEXT NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE
);
CREATE TABLE locks (person_id TEXT PRIMARY KEY REFERENCES {people});
-- Changes by other desks, which land when a file is locked.
CREATE TABLE postings (
    record_id TEXT PRIMARY KEY,
    person_id TEXT NOT NULL REFERENCES {people},
    table_name TEXT NOT NULL,
    fields JSON NOT NULL
);
