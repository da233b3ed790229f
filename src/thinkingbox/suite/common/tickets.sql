CREATE TABLE tickets (
    id TEXT PRIMARY KEY, -- TCK-00000
    requester_id TEXT NOT NULL,
    category TEXT NOT NULL,
    record_id TEXT NOT NULL,
    status TEXT NOT NULL,
    team TEXT,
    summary TEXT NOT NULL,
    opened_on DATE NOT NULL
);
