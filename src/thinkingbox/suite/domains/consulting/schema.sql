CREATE TABLE employees (
    id TEXT PRIMARY KEY, -- EMP-00000
    name TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE,
    grade TEXT NOT NULL,
    practice TEXT NOT NULL,
    office TEXT NOT NULL,
    contract TEXT NOT NULL DEFAULT 'permanent',
    remote BOOLEAN NOT NULL DEFAULT FALSE,
    manager_id TEXT REFERENCES employees,
    status TEXT NOT NULL DEFAULT 'active',
    starts_on DATE NOT NULL,
    last_day DATE,
    background_check TEXT NOT NULL DEFAULT 'clear',
    vacation_days_left INTEGER NOT NULL,
    day_pay_cents INTEGER NOT NULL,
    legal_hold BOOLEAN NOT NULL DEFAULT FALSE,
    emergency_phone TEXT NOT NULL,
    note TEXT
);
CREATE TABLE clients (
    id TEXT PRIMARY KEY, -- CLI-00000
    name TEXT NOT NULL,
    sector TEXT NOT NULL
);
CREATE TABLE engagements (
    id TEXT PRIMARY KEY, -- ENG-00000
    client_id TEXT NOT NULL REFERENCES clients,
    name TEXT NOT NULL,
    lead_id TEXT NOT NULL REFERENCES employees,
    ends_on DATE NOT NULL,
    notice_days INTEGER NOT NULL,
    note TEXT
);
CREATE TABLE assignments (
    id TEXT PRIMARY KEY, -- ASG-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    engagement_id TEXT NOT NULL REFERENCES engagements,
    percent INTEGER NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE NOT NULL
);
CREATE TABLE shareholdings (
    id TEXT PRIMARY KEY, -- SHR-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    client_id TEXT NOT NULL REFERENCES clients
);
CREATE TABLE time_entries (
    id TEXT PRIMARY KEY, -- TIM-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    engagement_id TEXT NOT NULL REFERENCES engagements,
    worked_on DATE NOT NULL,
    hours INTEGER NOT NULL,
    invoiced BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE vacations (
    id TEXT PRIMARY KEY, -- VAC-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    first_day DATE NOT NULL,
    last_day DATE NOT NULL,
    days_charged INTEGER NOT NULL,
    days_restored INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE closures (
    id TEXT PRIMARY KEY, -- CLS-00000
    office TEXT NOT NULL,
    closed_on DATE NOT NULL
);
CREATE TABLE expense_reports (
    id TEXT PRIMARY KEY, -- EXP-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    city TEXT NOT NULL,
    submitted_on DATE NOT NULL,
    note TEXT
);
CREATE TABLE expense_lines (
    id TEXT PRIMARY KEY, -- LIN-00000
    report_id TEXT NOT NULL REFERENCES expense_reports,
    kind TEXT NOT NULL,
    spent_on DATE NOT NULL,
    claimed_cents INTEGER NOT NULL,
    nights INTEGER,
    receipt BOOLEAN NOT NULL DEFAULT TRUE,
    settled_cents INTEGER
);
CREATE TABLE assets (
    id TEXT PRIMARY KEY, -- AST-00000
    holder_id TEXT NOT NULL REFERENCES employees,
    kind TEXT NOT NULL,
    owner TEXT NOT NULL DEFAULT 'firm',
    engagement_id TEXT REFERENCES engagements,
    cost_cents INTEGER NOT NULL,
    issued_on DATE NOT NULL,
    status TEXT NOT NULL DEFAULT 'in_use',
    sold_for_cents INTEGER
);
CREATE TABLE asset_returns (
    id TEXT PRIMARY KEY, -- RET-00000
    asset_id TEXT NOT NULL UNIQUE REFERENCES assets,
    destination TEXT NOT NULL,
    due_on DATE NOT NULL
);
CREATE TABLE equipment_orders (
    id TEXT PRIMARY KEY, -- ORD-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    item TEXT NOT NULL,
    deliver_to TEXT NOT NULL,
    speed TEXT NOT NULL
);
CREATE TABLE software (
    id TEXT PRIMARY KEY, -- SFT-00000
    name TEXT NOT NULL,
    starter BOOLEAN NOT NULL DEFAULT FALSE,
    practice TEXT,
    yearly_cents INTEGER NOT NULL,
    seats INTEGER NOT NULL
);
CREATE TABLE seats (
    id TEXT PRIMARY KEY, -- SEA-00000
    software_id TEXT NOT NULL REFERENCES software,
    employee_id TEXT NOT NULL REFERENCES employees,
    last_used_on DATE,
    released BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE orientations (
    id TEXT PRIMARY KEY, -- ORI-00000
    held_on DATE NOT NULL,
    places_left INTEGER NOT NULL CHECK (places_left >= 0)
);
CREATE TABLE orientation_bookings (
    id TEXT PRIMARY KEY, -- BKG-00000
    employee_id TEXT NOT NULL UNIQUE REFERENCES employees,
    orientation_id TEXT NOT NULL REFERENCES orientations
);
CREATE TABLE referrals (
    id TEXT PRIMARY KEY, -- REF-00000
    referrer_id TEXT NOT NULL REFERENCES employees,
    hire_id TEXT NOT NULL REFERENCES employees,
    submitted_on DATE NOT NULL,
    bonus_paid_cents INTEGER
);
CREATE TABLE vacation_payouts (
    id TEXT PRIMARY KEY, -- PAY-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    amount_cents INTEGER NOT NULL
);
CREATE TABLE approvals (
    id TEXT PRIMARY KEY, -- APR-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    record_id TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE letters (
    id TEXT PRIMARY KEY, -- LTR-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    states_pay BOOLEAN NOT NULL
);
