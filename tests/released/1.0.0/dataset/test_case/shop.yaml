test_cases:
- uid: by_reference
  scenario: shop
  query: Cancel order 1, which came too late, and refund it.
  reference:
  - {tool: cancel_order, arguments: {order_id: 1}}
  - {tool: refund, arguments: {order_id: 1, amount: 130.5, reason: late}}
  metadata: {policy_clauses: {R1: Pending orders can be cancelled.}}
- uid: partial_refund
  scenario: shop
  query: Order 3 came broken. Refund about half.
  reference:
  - {tool: refund, arguments: {order_id: 3, amount: 10, reason: broken}}
  init:
    shop:
      rows: {orders: [{id: 3, customer_id: 1, total: 20, status: shipped}]}
      now: 2026-03-01T09:00:00Z
      expect:
        changes:
        - {insert: refunds, values: {order_id: 3, amount: {$between: [9.5, 10.5]}, details: {$any: true}}}
