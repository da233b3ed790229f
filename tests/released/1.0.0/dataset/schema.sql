CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, is_member BOOLEAN);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    total DECIMAL(10, 2) NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    cancelled_at TIMESTAMP
);
CREATE TABLE refunds (
    id TEXT PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders,
    amount DECIMAL(10, 2) NOT NULL,
    details JSON,
    made_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP
);
