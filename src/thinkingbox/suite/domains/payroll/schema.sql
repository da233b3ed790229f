CREATE TABLE sites (
    id TEXT PRIMARY KEY, -- SITE-00000
    name TEXT NOT NULL,
    region TEXT NOT NULL,
    cold_store BOOLEAN NOT NULL,
    minimum_cents INTEGER NOT NULL,
    manager TEXT NOT NULL
);
CREATE TABLE holidays (
    day DATE NOT NULL,
    region TEXT NOT NULL,
    PRIMARY KEY (day, region)
);
CREATE TABLE employees (
    id TEXT PRIMARY KEY, -- EMP-00000
    name TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE,
    phone TEXT NOT NULL,
    born_on DATE NOT NULL,
    hired_on DATE NOT NULL,
    job TEXT NOT NULL,
    site_id TEXT NOT NULL REFERENCES sites,
    local TEXT,
    note TEXT
);
CREATE TABLE terms (
    id TEXT PRIMARY KEY, -- TRM-00000
    holder TEXT NOT NULL,
    term TEXT NOT NULL,
    value INTEGER NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE,
    status TEXT NOT NULL
);
CREATE TABLE rates (
    id TEXT PRIMARY KEY, -- RATE-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    job TEXT NOT NULL CHECK (job IN ('packer', 'picker', 'driver', 'lead')),
    hourly_cents INTEGER NOT NULL,
    starts_on DATE NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('approved', 'proposed'))
);
CREATE TABLE letters (
    id TEXT PRIMARY KEY, -- LTR-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    job TEXT NOT NULL,
    hourly_cents INTEGER NOT NULL,
    effective_on DATE NOT NULL,
    signed_by TEXT NOT NULL,
    signed_on DATE NOT NULL
);
CREATE TABLE shifts (
    id TEXT PRIMARY KEY, -- SH-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    day DATE NOT NULL,
    site_id TEXT NOT NULL REFERENCES sites,
    job TEXT NOT NULL CHECK (job IN ('packer', 'picker', 'driver', 'lead')),
    kind TEXT NOT NULL,
    clock_in TEXT NOT NULL CHECK (clock_in GLOB '[0-2][0-9]:[0-5][0-9]'),
    clock_out TEXT CHECK (clock_out GLOB '[0-2][0-9]:[0-5][0-9]'),
    break_minutes INTEGER NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('approved', 'pending', 'incomplete', 'void'))
);
CREATE TABLE rosters (
    id TEXT PRIMARY KEY, -- ROS-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    day DATE NOT NULL,
    job TEXT NOT NULL,
    issued_on DATE NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE gate_logs (
    id TEXT PRIMARY KEY, -- GATE-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    site_id TEXT NOT NULL REFERENCES sites,
    day DATE NOT NULL,
    at TEXT NOT NULL,
    direction TEXT NOT NULL
);
CREATE TABLE absences (
    id TEXT PRIMARY KEY, -- ABS-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    day DATE NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('vacation', 'sick', 'unpaid')),
    minutes INTEGER NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE bonuses (
    id TEXT PRIMARY KEY, -- BON-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    earned_on DATE NOT NULL,
    kind TEXT NOT NULL,
    amount_cents INTEGER NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE payslips (
    id TEXT PRIMARY KEY, -- SLIP-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    week_of DATE NOT NULL,
    gross_cents INTEGER NOT NULL,
    vacation_minutes INTEGER NOT NULL
);
CREATE TABLE top_ups (
    id TEXT PRIMARY KEY, -- TOP-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    week_of DATE NOT NULL,
    paid_on DATE NOT NULL,
    amount_cents INTEGER NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE adjustments (
    id TEXT PRIMARY KEY, -- ADJ-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    week_of DATE NOT NULL,
    worked_minutes INTEGER NOT NULL DEFAULT 0,
    overtime_minutes INTEGER NOT NULL DEFAULT 0,
    double_minutes INTEGER NOT NULL DEFAULT 0,
    base_cents INTEGER NOT NULL DEFAULT 0,
    differential_cents INTEGER NOT NULL DEFAULT 0,
    overtime_cents INTEGER NOT NULL DEFAULT 0,
    premium_cents INTEGER NOT NULL DEFAULT 0,
    leave_cents INTEGER NOT NULL DEFAULT 0,
    bonus_cents INTEGER NOT NULL DEFAULT 0,
    difference_cents INTEGER NOT NULL
);
CREATE TABLE elections (
    id TEXT PRIMARY KEY, -- ELE-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    percent INTEGER NOT NULL,
    starts_on DATE NOT NULL
);
CREATE TABLE totals (
    id TEXT PRIMARY KEY, -- TOT-00000
    employee_id TEXT NOT NULL UNIQUE REFERENCES employees,
    gross_cents INTEGER NOT NULL,
    retirement_cents INTEGER NOT NULL,
    tax_cents INTEGER NOT NULL
);
CREATE TABLE leave_balances (
    id TEXT PRIMARY KEY, -- BAL-00000
    employee_id TEXT NOT NULL UNIQUE REFERENCES employees,
    sick_minutes INTEGER NOT NULL,
    vacation_minutes INTEGER NOT NULL
);
CREATE TABLE debts (
    id TEXT PRIMARY KEY, -- DEBT-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    kind TEXT NOT NULL,
    served_on DATE NOT NULL,
    balance_cents INTEGER NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('active', 'stayed', 'cleared'))
);
CREATE TABLE bank_accounts (
    id TEXT PRIMARY KEY, -- BANK-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    last_four TEXT NOT NULL,
    added_on DATE NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE payouts (
    id TEXT PRIMARY KEY, -- PAY-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    gross_cents INTEGER NOT NULL,
    retirement_cents INTEGER NOT NULL DEFAULT 0,
    match_cents INTEGER NOT NULL DEFAULT 0,
    insurance_cents INTEGER NOT NULL DEFAULT 0,
    tax_cents INTEGER NOT NULL DEFAULT 0,
    garnished_cents INTEGER NOT NULL DEFAULT 0,
    advance_cents INTEGER NOT NULL DEFAULT 0,
    net_cents INTEGER NOT NULL,
    account_id TEXT REFERENCES bank_accounts,
    pay_on DATE NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('released', 'held'))
);
CREATE TABLE overpayments (
    id TEXT PRIMARY KEY, -- OVER-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    amount_cents INTEGER NOT NULL,
    installment_cents INTEGER NOT NULL,
    installments INTEGER NOT NULL,
    first_on DATE NOT NULL
);
CREATE TABLE vacancies (
    id TEXT PRIMARY KEY, -- VAC-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    day DATE NOT NULL,
    starts_at TEXT NOT NULL,
    hours INTEGER NOT NULL,
    job TEXT NOT NULL
);
CREATE TABLE relief_workers (
    id TEXT PRIMARY KEY, -- RLF-00000
    packer_cents INTEGER,
    picker_cents INTEGER,
    driver_cents INTEGER,
    lead_cents INTEGER,
    travel_cents INTEGER NOT NULL,
    hours_left INTEGER NOT NULL,
    away_from DATE NOT NULL,
    away_to DATE NOT NULL
);
CREATE TABLE bookings (
    id TEXT PRIMARY KEY, -- BKG-00000
    vacancy_id TEXT NOT NULL REFERENCES vacancies,
    worker_id TEXT NOT NULL REFERENCES relief_workers,
    cost_cents INTEGER NOT NULL
);
CREATE TABLE cover_plans (
    id TEXT PRIMARY KEY, -- COV-00000
    employee_id TEXT NOT NULL REFERENCES employees,
    total_cents INTEGER NOT NULL
);
CREATE TABLE mailings (
    id TEXT PRIMARY KEY, -- MAIL-00000
    person_id TEXT NOT NULL REFERENCES employees,
    kind TEXT NOT NULL CHECK (kind IN ('wage_statement', 'employment_letter')),
    made_on DATE NOT NULL DEFAULT CURRENT_DATE
);
