"""The shop's HTTP API, on the port in PORT. It queues refunds for the worker, and does not enforce the policy."""

import json
import os
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from models import Order, Refund, Reminder, Session, now


class Api(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with Session.begin() as db:
            match self.command, self.path.strip("/").split("/"):
                case "GET", ["health"]:
                    answer: object = "OK"
                case "GET", ["orders", number] if order := db.get(Order, int(number)):
                    answer = {"id": order.id, "cents": order.cents, "status": order.status}
                case "POST", ["orders", number, "refund"]:
                    db.add(Refund(order_id=int(number)))
                    answer = "Queued"
                case "POST", ["orders", number, "remind", days]:
                    db.add(Reminder(order_id=int(number), due=now() + timedelta(days=int(days))))
                    answer = "Saved"
                case _:
                    self.send_error(404)
                    return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Api).serve_forever()
