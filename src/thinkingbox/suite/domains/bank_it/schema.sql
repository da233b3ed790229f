CREATE TABLE employees (
    id TEXT PRIMARY KEY, -- EMP-00000
    name TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE,
    department TEXT NOT NULL,
    contractor BOOLEAN NOT NULL DEFAULT FALSE,
    manager_id TEXT REFERENCES employees,
    desk TEXT NOT NULL,
    legal_hold BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE hr_records (
    id TEXT PRIMARY KEY, -- HRR-00000
    employee_id TEXT NOT NULL UNIQUE REFERENCES employees,
    last_working_day DATE,
    contract_ends_on DATE,
    screened_on DATE NOT NULL,
    note TEXT
);
CREATE TABLE badges (
    id TEXT PRIMARY KEY, -- BDG-00000
    employee_id TEXT NOT NULL UNIQUE REFERENCES employees,
    number TEXT NOT NULL
);
CREATE TABLE accounts (
    id TEXT PRIMARY KEY, -- ACC-00000
    employee_id TEXT NOT NULL UNIQUE REFERENCES employees,
    disabled BOOLEAN NOT NULL DEFAULT FALSE,
    locked_for TEXT,
    expires_on DATE,
    open_sessions INTEGER NOT NULL,
    recovery_phone TEXT NOT NULL,
    recovery_phone_set_on DATE NOT NULL
);
CREATE TABLE failed_sign_ins (
    id TEXT PRIMARY KEY, -- SGN-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    day DATE NOT NULL,
    country TEXT NOT NULL,
    attempts INTEGER NOT NULL
);
CREATE TABLE factors (
    id TEXT PRIMARY KEY, -- FAC-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    kind TEXT NOT NULL,
    label TEXT NOT NULL
);
CREATE TABLE recovery_messages (
    id TEXT PRIMARY KEY, -- RCV-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    kind TEXT NOT NULL,
    sent_on DATE NOT NULL
);
CREATE TABLE roles (
    id TEXT PRIMARY KEY, -- ROL-00000
    system TEXT NOT NULL,
    name TEXT NOT NULL,
    tier TEXT NOT NULL,
    owner_id TEXT NOT NULL REFERENCES employees,
    course TEXT
);
CREATE TABLE conflicts (
    id TEXT PRIMARY KEY, -- CNF-00000
    role_id TEXT NOT NULL REFERENCES roles,
    other_role_id TEXT NOT NULL REFERENCES roles
);
CREATE TABLE grants (
    id TEXT PRIMARY KEY, -- GRT-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    role_id TEXT NOT NULL REFERENCES roles,
    last_used_on DATE
);
CREATE TABLE courses_passed (
    id TEXT PRIMARY KEY, -- CRS-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    course TEXT NOT NULL,
    passed_on DATE NOT NULL
);
CREATE TABLE approvals (
    id TEXT PRIMARY KEY, -- APR-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    subject_id TEXT NOT NULL,
    approver_id TEXT NOT NULL REFERENCES employees,
    status TEXT NOT NULL,
    decided_on DATE,
    comment TEXT
);
CREATE TABLE incidents (
    id TEXT PRIMARY KEY, -- INC-00000
    system TEXT NOT NULL,
    severity INTEGER NOT NULL,
    status TEXT NOT NULL,
    commander_id TEXT NOT NULL REFERENCES employees,
    summary TEXT NOT NULL
);
CREATE TABLE shifts (
    id TEXT PRIMARY KEY, -- SHF-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    system TEXT NOT NULL,
    first_day DATE NOT NULL,
    last_day DATE NOT NULL
);
CREATE TABLE emergency_access (
    id TEXT PRIMARY KEY, -- EMG-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    incident_id TEXT NOT NULL REFERENCES incidents,
    hours INTEGER NOT NULL
);
CREATE TABLE models (
    id TEXT PRIMARY KEY, -- MDL-00000
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    grade TEXT NOT NULL,
    in_stock BOOLEAN NOT NULL DEFAULT TRUE
);
CREATE TABLE devices (
    id TEXT PRIMARY KEY, -- DEV-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    model_id TEXT NOT NULL REFERENCES models,
    issued_on DATE NOT NULL,
    battery_health INTEGER NOT NULL,
    encrypted BOOLEAN NOT NULL DEFAULT TRUE,
    locked BOOLEAN NOT NULL DEFAULT FALSE,
    wiped BOOLEAN NOT NULL DEFAULT FALSE,
    recalled BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE device_orders (
    id TEXT PRIMARY KEY, -- ORD-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    model_id TEXT NOT NULL REFERENCES models
);
CREATE TABLE software (
    id TEXT PRIMARY KEY, -- SFT-00000
    name TEXT NOT NULL,
    review TEXT NOT NULL,
    yearly_cents INTEGER NOT NULL,
    seats INTEGER NOT NULL
);
CREATE TABLE licenses (
    id TEXT PRIMARY KEY, -- LIC-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    software_id TEXT NOT NULL REFERENCES software,
    last_used_on DATE
);
CREATE TABLE flagged_mail (
    id TEXT PRIMARY KEY, -- MSG-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    sender TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL,
    verdict TEXT NOT NULL,
    sender_blocked BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE countries (
    id TEXT PRIMARY KEY, -- CTY-00000
    name TEXT NOT NULL,
    remote_work TEXT NOT NULL
);
CREATE TABLE travel_permits (
    id TEXT PRIMARY KEY, -- TRV-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    country_id TEXT NOT NULL REFERENCES countries,
    first_day DATE NOT NULL,
    last_day DATE NOT NULL
);
CREATE TABLE mailing_lists (
    id TEXT PRIMARY KEY, -- LST-00000
    name TEXT NOT NULL,
    restricted BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE subscriptions (
    id TEXT PRIMARY KEY, -- SUB-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    list_id TEXT NOT NULL REFERENCES mailing_lists
);
