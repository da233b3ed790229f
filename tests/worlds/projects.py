"""Small Django and Alembic projects whose own settings name the user's database."""

import sqlite3
from contextlib import closing

DJANGO = {
    "manage.py": """
import os, sys

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mysite.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
""",
    "mysite/__init__.py": "",
    "mysite/settings.py": """
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent
SECRET_KEY = "not-a-secret"
INSTALLED_APPS = ["shop"]
ALLOWED_HOSTS = ["shop.example.com"]
USE_TZ = False
ROOT_URLCONF = "mysite.urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "real.db"}}
""",
    "mysite/urls.py": """
from django.http import HttpResponse
from django.urls import path

urlpatterns = [path("health", lambda request: HttpResponse())]
""",
    "shop/__init__.py": "",
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_initial.py": """
from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Order", [("id", models.AutoField(primary_key=True)), ("status", models.TextField())])
    ]
""",
    "shop/models.py": """
from django.db import models


class Order(models.Model):
    id = models.AutoField(primary_key=True)
    status = models.TextField()
""",
    "shop/fixtures/demo.json": '[{"model": "shop.order", "pk": 1, "fields": {"status": "pending"}}]',
}

ALEMBIC = {
    "alembic.ini": "[alembic]\nscript_location = %(here)s/db\nsqlalchemy.url = sqlite:///real.db\n",
    "db/env.py": """
from alembic import context
from sqlalchemy import engine_from_config

with engine_from_config(context.config.get_section("alembic"), connect_args={"timeout": 5}).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
""",
    "db/versions/first.py": """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "first", None


def upgrade():
    op.create_table("orders", sa.Column("id", sa.Integer, primary_key=True), sa.Column("status", sa.Text))
    op.execute("INSERT INTO orders VALUES (1, 'pending')")
""",
}


def write_project(folder, files):
    """Returns the bytes of the user's database."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    with closing(sqlite3.connect(folder / "real.db")) as real:
        real.executescript("CREATE TABLE shop_order (id, status); INSERT INTO shop_order VALUES (1, 'real')")
    return (folder / "real.db").read_bytes()
