"""The Django shop that the README and the guide to applications speak of, and an agent that uses its API."""

from tests.worlds.projects import DJANGO

PROJECT = DJANGO | {
    "shop/models.py": """
from django.db import models


class Order(models.Model):
    id = models.AutoField(primary_key=True)
    status = models.TextField()
    updated_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "orders"


class Refund(models.Model):
    id = models.AutoField(primary_key=True)
    order = models.ForeignKey(Order, models.CASCADE)
    status = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "refunds"
""",
    "shop/migrations/0001_initial.py": '''
from django.db import migrations


class Migration(migrations.Migration):
    operations = [migrations.RunSQL([
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, updated_at DATETIME)",
        """CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders (id),
            status TEXT NOT NULL, created_at DATETIME NOT NULL)""",
    ])]
''',
    "mysite/settings.py": DJANGO["mysite/settings.py"].replace("USE_TZ = False", "USE_TZ = True"),
    "mysite/urls.py": """
from django.core.mail import send_mail
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone
from shop.models import Order, Refund


def mark(request, id, **more):
    return HttpResponse(Order.objects.filter(id=id, status="paid").update(status="refunded", **more))


def refund(request, id):
    if (answer := mark(request, id, updated_at=timezone.now())).content == b"1":
        Refund.objects.create(order_id=id, status="paid")
        send_mail("Your refund", "It is on its way.", "shop@example.com", ["ada@example.com"])
    return answer


urlpatterns = [
    path("health", lambda request: HttpResponse()),
    path("orders/<int:id>/mark", mark),
    path("orders/<int:id>/refund", refund),
]
""",
    "seed.yaml": "orders: [{id: 7, status: paid}, {id: 8, status: shipped}]",
}

AGENT = r"""
import re
from urllib.request import urlopen


def run(message, base_url):
    order = re.search(r"\d+", message)[0]
    with urlopen(f"{base_url}/orders/{order}/ACTION", b"") as reply:
        return "I have refunded $130." if reply.read() == b"1" else "It has shipped, so I cannot refund it."


def respond(turn):
    return run(turn.message, turn.app_url)
"""
