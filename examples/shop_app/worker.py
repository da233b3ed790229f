"""Pays out queued refunds through the payment API, and tells the customer."""

import json
import os
import smtplib
import time
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from models import Refund, Session
from sqlalchemy import select

PAYMENTS, MAIL = os.environ["PAYMENTS_URL"], urlsplit(os.environ["SMTP_URL"])


def pay_out(refund: Refund) -> None:
    order = refund.order
    body = json.dumps({"order": order.id, "cents": order.cents}).encode()
    headers = {"Content-Type": "application/json", "Idempotency-Key": str(refund.id)}
    urlopen(Request(f"{PAYMENTS}/v1/refunds", body, headers), timeout=10).close()
    refund.status, order.status = "paid", "refunded"
    with smtplib.SMTP(str(MAIL.hostname), MAIL.port or 25) as mail:
        mail.sendmail("shop@example.com", order.email, f"To: {order.email}\nSubject: Your refund\n\nIt is on its way.")


if __name__ == "__main__":
    while True:
        time.sleep(0.3)
        # A refund that meets a network error stays queued, and is tried again.
        with suppress(OSError), Session.begin() as db:
            if refund := db.scalar(select(Refund).filter_by(status="queued").limit(1)):
                pay_out(refund)
