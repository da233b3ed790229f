CREATE TABLE plans (
    id TEXT PRIMARY KEY, -- PLN-00000
    funding TEXT NOT NULL,
    year_starts_on DATE NOT NULL,
    deductible_cents INTEGER NOT NULL,
    family_deductible_cents INTEGER NOT NULL,
    maximum_cents INTEGER NOT NULL,
    family_maximum_cents INTEGER NOT NULL,
    primary_copay_cents INTEGER NOT NULL,
    specialist_copay_cents INTEGER NOT NULL,
    therapy_copay_cents INTEGER NOT NULL,
    emergency_copay_cents INTEGER NOT NULL,
    coinsurance_percent INTEGER NOT NULL,
    outside_coinsurance_percent INTEGER NOT NULL,
    therapy_units INTEGER NOT NULL
);
CREATE TABLE riders (
    id TEXT PRIMARY KEY, -- RID-00000
    plan_id TEXT NOT NULL REFERENCES plans,
    term TEXT NOT NULL,
    value INTEGER NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE,
    drawn_up_on DATE NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE members (
    id TEXT PRIMARY KEY, -- MEM-00000
    name TEXT NOT NULL,
    email TEXT UNIQUE,
    phone TEXT,
    subscriber_id TEXT NOT NULL,
    relation TEXT NOT NULL,
    born_on DATE NOT NULL,
    plan_id TEXT NOT NULL REFERENCES plans,
    covered_from DATE NOT NULL,
    covered_to DATE,
    note TEXT
);
CREATE TABLE providers (
    id TEXT PRIMARY KEY, -- PRV-00000
    name TEXT NOT NULL,
    kind TEXT NOT NULL
);
CREATE TABLE contracts (
    id TEXT PRIMARY KEY, -- CON-00000
    provider_id TEXT NOT NULL REFERENCES providers,
    starts_on DATE NOT NULL,
    ends_on DATE,
    fee_percent INTEGER NOT NULL,
    filing_days INTEGER
);
CREATE TABLE listings (
    id TEXT PRIMARY KEY, -- LST-00000
    provider_id TEXT NOT NULL REFERENCES providers,
    starts_on DATE NOT NULL,
    ends_on DATE
);
CREATE TABLE exceptions (
    id TEXT PRIMARY KEY, -- EXC-00000
    member_id TEXT NOT NULL REFERENCES members,
    provider_id TEXT NOT NULL REFERENCES providers,
    starts_on DATE NOT NULL,
    ends_on DATE NOT NULL,
    fee_percent INTEGER NOT NULL
);
CREATE TABLE fees (
    code TEXT NOT NULL,
    service TEXT NOT NULL,
    category TEXT NOT NULL,
    starts_on DATE NOT NULL,
    fee_cents INTEGER NOT NULL,
    PRIMARY KEY (code, starts_on)
);
CREATE TABLE claims (
    id TEXT PRIMARY KEY, -- CLM-00000
    member_id TEXT NOT NULL REFERENCES members,
    provider_id TEXT NOT NULL REFERENCES providers,
    code TEXT NOT NULL,
    units INTEGER NOT NULL,
    modifier TEXT,
    served_on DATE NOT NULL,
    received_on DATE NOT NULL,
    billed_cents INTEGER NOT NULL,
    other_paid_cents INTEGER NOT NULL,
    replaces_id TEXT,
    status TEXT NOT NULL CHECK (status IN ('open', 'void'))
);
CREATE TABLE authorizations (
    id TEXT PRIMARY KEY, -- AUT-00000
    member_id TEXT NOT NULL REFERENCES members,
    code TEXT NOT NULL,
    provider_id TEXT REFERENCES providers,
    requested_on DATE NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE NOT NULL,
    backdated BOOLEAN NOT NULL DEFAULT FALSE,
    status TEXT NOT NULL CHECK (status IN ('pending', 'approved', 'denied', 'cancelled'))
);
CREATE TABLE other_plans (
    id TEXT PRIMARY KEY, -- OTH-00000
    member_id TEXT NOT NULL REFERENCES members,
    held_by TEXT NOT NULL,
    holder_born_on DATE NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE
);
CREATE TABLE credits (
    id TEXT PRIMARY KEY, -- CRE-00000
    member_id TEXT NOT NULL REFERENCES members,
    amount_cents INTEGER NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE documents (
    id TEXT PRIMARY KEY, -- DOC-00000
    member_id TEXT NOT NULL REFERENCES members,
    kind TEXT NOT NULL,
    received_on DATE NOT NULL,
    last_covered_on DATE,
    status TEXT NOT NULL
);
CREATE TABLE decisions (
    id TEXT PRIMARY KEY, -- DEC-00000
    claim_id TEXT NOT NULL REFERENCES claims,
    outcome TEXT NOT NULL CHECK (outcome IN (
        'payable', 'voided', 'not_covered', 'duplicate', 'late', 'bundled', 'unauthorized', 'over_limit'
    )),
    allowed_cents INTEGER NOT NULL DEFAULT 0,
    penalty_cents INTEGER NOT NULL DEFAULT 0,
    copay_cents INTEGER NOT NULL DEFAULT 0,
    deductible_cents INTEGER NOT NULL DEFAULT 0,
    coinsurance_cents INTEGER NOT NULL DEFAULT 0,
    paid_cents INTEGER NOT NULL DEFAULT 0,
    owed_cents INTEGER NOT NULL DEFAULT 0,
    payee_id TEXT,
    made_on DATE NOT NULL DEFAULT CURRENT_DATE
);
CREATE TABLE notices (
    id TEXT PRIMARY KEY, -- NOT-00000
    claim_id TEXT NOT NULL REFERENCES claims,
    member_id TEXT NOT NULL REFERENCES members,
    increase_cents INTEGER NOT NULL,
    appeal_by DATE NOT NULL
);
CREATE TABLE accumulators (
    id TEXT PRIMARY KEY, -- ACC-00000
    member_id TEXT NOT NULL UNIQUE REFERENCES members,
    deductible_cents INTEGER NOT NULL,
    out_of_pocket_cents INTEGER NOT NULL,
    therapy_units INTEGER NOT NULL
);
CREATE TABLE payments (
    id TEXT PRIMARY KEY, -- PAY-00000
    subscriber_id TEXT NOT NULL REFERENCES members,
    payee_id TEXT NOT NULL,
    gross_cents INTEGER NOT NULL,
    interest_cents INTEGER NOT NULL DEFAULT 0,
    offset_cents INTEGER NOT NULL DEFAULT 0,
    net_cents INTEGER NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('released', 'held'))
);
CREATE TABLE recoveries (
    id TEXT PRIMARY KEY, -- REC-00000
    payee_id TEXT NOT NULL,
    amount_cents INTEGER NOT NULL,
    balance_cents INTEGER NOT NULL,
    due_on DATE NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('open', 'disputed', 'settled'))
);
CREATE TABLE reviews (
    id TEXT PRIMARY KEY, -- REV-00000
    subscriber_id TEXT NOT NULL REFERENCES members,
    paid_cents INTEGER NOT NULL,
    owed_cents INTEGER NOT NULL,
    made_on DATE NOT NULL DEFAULT CURRENT_DATE
);
CREATE TABLE bills (
    id TEXT PRIMARY KEY, -- BIL-00000
    subscriber_id TEXT NOT NULL REFERENCES members,
    kind TEXT NOT NULL,
    billed_on DATE NOT NULL,
    amount_cents INTEGER NOT NULL
);
CREATE TABLE allowances (
    id TEXT PRIMARY KEY, -- ALW-00000
    subscriber_id TEXT NOT NULL REFERENCES members,
    dental_percent INTEGER,
    vision_percent INTEGER,
    hearing_percent INTEGER,
    pharmacy_percent INTEGER,
    fee_cents INTEGER NOT NULL,
    limit_cents INTEGER NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE NOT NULL
);
CREATE TABLE draws (
    id TEXT PRIMARY KEY, -- DRW-00000
    bill_id TEXT NOT NULL REFERENCES bills,
    allowance_id TEXT NOT NULL REFERENCES allowances,
    paid_cents INTEGER NOT NULL
);
CREATE TABLE statements (
    id TEXT PRIMARY KEY, -- STM-00000
    subscriber_id TEXT NOT NULL REFERENCES members,
    left_to_pay_cents INTEGER NOT NULL
);
CREATE TABLE mailings (
    id TEXT PRIMARY KEY, -- MAIL-00000
    person_id TEXT NOT NULL REFERENCES members,
    kind TEXT NOT NULL CHECK (kind IN ('member_card', 'plan_booklet')),
    made_on DATE NOT NULL DEFAULT CURRENT_DATE
);
