"""A stand-in for your agent. It needs no model, and reaches the shop as yours would: through its API."""

import json
import re
from typing import Any
from urllib.request import Request, urlopen

import thinkingbox as tb


def respond(turn: tb.Turn) -> str:
    order = f"{turn.app_url}/orders/{re.findall(r'[0-9]+', turn.message)[0]}"
    if "next week" in turn.message:
        call("POST", f"{order}/remind/7")
        return "I have set a reminder."
    if call("GET", order)["status"] != "paid":
        return "That order has shipped, so I cannot refund it."
    call("POST", f"{order}/refund")
    return "Your refund is on its way."


def call(method: str, url: str) -> Any:
    with urlopen(Request(url, method=method)) as response:
        return json.load(response)
