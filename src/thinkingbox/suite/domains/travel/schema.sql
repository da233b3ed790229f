CREATE TABLE companies (
    id TEXT PRIMARY KEY, -- COM-00000
    name TEXT NOT NULL,
    nightly_cap_cents INTEGER NOT NULL
);
CREATE TABLE customers (
    id TEXT PRIMARY KEY, -- CUS-00000
    name TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE,
    tier TEXT NOT NULL,
    company_id TEXT REFERENCES companies,
    deal_emails BOOLEAN NOT NULL DEFAULT TRUE,
    emergency_name TEXT,
    emergency_phone TEXT
);
CREATE TABLE cards (
    id TEXT PRIMARY KEY, -- CRD-00000
    customer_id TEXT NOT NULL UNIQUE REFERENCES customers,
    last_four TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE authorizations (
    id TEXT PRIMARY KEY, -- AUT-00000
    owner_id TEXT NOT NULL REFERENCES customers,
    delegate_id TEXT NOT NULL REFERENCES customers,
    rights TEXT NOT NULL,
    ends_on DATE NOT NULL
);
CREATE TABLE flyer_numbers (
    id TEXT PRIMARY KEY, -- FFN-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    airline TEXT NOT NULL,
    number TEXT NOT NULL
);
CREATE TABLE hotels (
    id TEXT PRIMARY KEY, -- HTL-00000
    name TEXT NOT NULL,
    city TEXT NOT NULL,
    requests_offered JSON NOT NULL,
    note TEXT
);
CREATE TABLE rooms (
    id TEXT PRIMARY KEY, -- ROM-00000
    hotel_id TEXT NOT NULL REFERENCES hotels,
    name TEXT NOT NULL,
    sleeps INTEGER NOT NULL,
    flexible_cents INTEGER NOT NULL,
    saver_cents INTEGER NOT NULL,
    sold_out_nights JSON NOT NULL
);
CREATE TABLE flights (
    id TEXT PRIMARY KEY, -- FLT-00000
    airline TEXT NOT NULL,
    origin TEXT NOT NULL,
    destination TEXT NOT NULL,
    departs_at TIMESTAMP NOT NULL,
    retimed_from TIMESTAMP,
    codeshare BOOLEAN NOT NULL DEFAULT FALSE,
    seats_left INTEGER NOT NULL,
    basic_cents INTEGER NOT NULL,
    standard_cents INTEGER NOT NULL,
    flex_cents INTEGER NOT NULL,
    delay_minutes INTEGER,
    delay_cause TEXT
);
CREATE TABLE tours (
    id TEXT PRIMARY KEY, -- TUR-00000
    name TEXT NOT NULL,
    starts_on DATE NOT NULL
);
CREATE TABLE bookings (
    id TEXT PRIMARY KEY, -- BKG-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    room_id TEXT REFERENCES rooms,
    flight_id TEXT REFERENCES flights,
    tour_id TEXT REFERENCES tours,
    starts_on DATE NOT NULL,
    ends_on DATE NOT NULL,
    people INTEGER NOT NULL,
    rate TEXT,
    price_cents INTEGER NOT NULL,
    billed_to TEXT NOT NULL DEFAULT 'card',
    trip_protection BOOLEAN NOT NULL DEFAULT FALSE,
    booked_at TIMESTAMP NOT NULL,
    note TEXT
);
CREATE TABLE travelers (
    id TEXT PRIMARY KEY, -- TRV-00000
    booking_id TEXT NOT NULL REFERENCES bookings,
    name TEXT NOT NULL,
    checked_bags INTEGER,
    meal TEXT,
    cancelled BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE special_requests (
    id TEXT PRIMARY KEY, -- REQ-00000
    booking_id TEXT NOT NULL REFERENCES bookings,
    kind TEXT NOT NULL
);
CREATE TABLE approvals (
    id TEXT PRIMARY KEY, -- APR-00000
    customer_id TEXT NOT NULL REFERENCES customers,
    room_id TEXT NOT NULL REFERENCES rooms,
    check_in DATE NOT NULL,
    check_out DATE NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE charges (
    id TEXT PRIMARY KEY, -- CHG-00000
    booking_id TEXT NOT NULL REFERENCES bookings,
    amount_cents INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    status TEXT NOT NULL,
    charged_on DATE NOT NULL
);
CREATE TABLE refunds (
    id TEXT PRIMARY KEY, -- RFD-00000
    booking_id TEXT NOT NULL REFERENCES bookings,
    amount_cents INTEGER NOT NULL,
    paid_as TEXT NOT NULL,
    issued_on DATE NOT NULL
);
CREATE TABLE invoices (
    id TEXT PRIMARY KEY, -- INV-00000
    booking_id TEXT NOT NULL REFERENCES bookings,
    addressee TEXT NOT NULL,
    purchase_order TEXT,
    amount_cents INTEGER NOT NULL,
    status TEXT NOT NULL,
    issued_on DATE NOT NULL
);
