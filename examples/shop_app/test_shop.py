"""An unmodified shop, with a database, a worker, mail and a payment API, under a pass^20 gate.

It needs pytest, SQLAlchemy, thinkingbox[postgres] and PostgreSQL's programs. Run `pytest` in this folder.
"""

from agent import respond

import thinkingbox as tb
from thinkingbox.worlds import Faults

payments = {"POST /v1/refunds": {"status": "succeeded"}}
shop = tb.World("shop", postgres="private", migrate="python models.py", mail=True, http=payments)
api = tb.App("python api.py", ready="/health")
worker = tb.App("python worker.py", name="worker", env={"PAYMENTS_URL": "{http_url}", "SMTP_URL": "{smtp_url}"})

refunded = tb.Expect(
    changes=[
        tb.update("orders", {"id": 7}, status="refunded", updated_at=tb.from_now()),
        tb.insert("refunds", order_id=7, status="paid", rest=tb.anything()),
        tb.insert("@http", method="POST", path="/v1/refunds", body={"order": 7, "cents": 13000}),
        tb.insert("@mail", to="ada@example.com", subject=tb.contains("refund")),
    ]
)
reminded = tb.Expect(changes=[tb.insert("reminders", order_id=7, due=tb.from_now(days=7), rest=tb.anything())])
lost_reply = Faults(at=[{"tool": "POST /v1/refunds", "kind": "timeout"}])
tasks = [
    tb.world_task(shop, "Refund order 7", uid="refund", expect=refunded),
    tb.world_task(shop, "Refund order 7", uid="timeout", expect=refunded, faults=lost_reply),
    tb.world_task(
        shop, "Refund order 8", uid="shipped", expect=tb.Expect(refusal=True, claims={"refunds": ["refund"]})
    ),
    tb.world_task(shop, "Remind me of order 7 next week", uid="remind", expect=reminded),
]
test_agent = tb.gate(respond, tasks, app=[api, worker])
