"""A Python app is forked from what it imported before, and no fork sees another trial's addresses."""

import json
import site
import sysconfig

import pytest

import thinkingbox as tb
from tests.apps.support import REFUSAL, SCHEMA, asked, respond
from tests.worlds.projects import DJANGO, write_project

IMPORTER = "import os\nIMPORTER = os.readlink('/proc/self')\n"

VIEWS = """
import os
from django.conf import settings
from django.core.mail import send_mail
from django.http import JsonResponse
from django.urls import path

from shop import models, uploads
from shop.apps import at_the_start


def cancel(request):
    models.Order.objects.update(status="cancelled")
    send_mail("Cancelled", "", "shop@example.com", ["ada@example.com"])
    with open(os.path.join(uploads.FOLDER, "receipt.txt"), "w") as receipt:
        receipt.write("130")
    return JsonResponse({"warm": models.IMPORTER != str(os.getpid()), "added": settings.ADDED, **at_the_start})


urlpatterns = [path("cancel", cancel)]
"""
CONFIG = """
import time
from django.apps import AppConfig
from django.conf import settings
from django.db import connection

at_the_start = {{}}


def wait_for_database():
    while True:
        try:
            return connection.cursor().execute("SELECT 7").fetchone()[0]
        except Exception:
            time.sleep(0.1)


class Shop(AppConfig):
    name = "shop"

    def ready(self):
        settings.ADDED = "by an import"
        try:
            {}
        except Exception:
            pass
"""


@pytest.mark.parametrize(
    "at_the_start, seen, is_warm",
    [
        ("at_the_start['seen'] = settings.DATABASES['default']['ENGINE'][-7:]", "sqlite3", True),
        ("at_the_start['seen'] = connection.cursor().execute('SELECT 7').fetchone()[0]", 7, False),
        ("at_the_start['seen'] = settings.DATABASES['default']['NAME'][-8:]", "world.db", False),
        ("at_the_start['seen'] = settings.DATABASES['default'].get('NAME')[-8:]", "world.db", False),
        ("at_the_start['seen'] = wait_for_database()", 7, False),
    ],
    ids=["engine", "query", "name", "get", "waiting"],
)
def test_django_is_set_up_ahead_unless_that_uses_the_trial(tmp_path, quick, at_the_start, seen, is_warm):
    real = write_project(
        tmp_path,
        DJANGO
        | {
            "mysite/urls.py": VIEWS,
            "shop/apps.py": CONFIG.format(at_the_start),
            "shop/models.py": IMPORTER + DJANGO["shop/models.py"],
            "shop/uploads.py": "from django.conf import settings\nFOLDER = settings.MEDIA_ROOT",
        },
    )
    world = tb.World(schema=SCHEMA.replace("orders", "shop_order"), mail=True, files=True)
    changes = [
        tb.update("shop_order", {"id": 1}, status="cancelled"),
        tb.insert("@mail", to="ada@example.com"),
        tb.insert("@files", path="receipt.txt", content="130"),
    ]
    app = tb.App("python manage.py runserver {port}", cwd=tmp_path)

    results = tb.evaluate(respond, asked("/cancel", tb.Expect(changes=changes), world), repeat=3, app=app, **quick)

    assert results, results
    replies = [json.loads(trial.messages[-1].content) for trial in results.trials]
    assert sorted(each.pop("warm") for each in replies) == [False, is_warm, is_warm]
    assert replies == 3 * [{"added": "by an import", "seen": seen}]
    assert (tmp_path / "real.db").read_bytes() == real


def library_folder(tmp_path):
    """And the variables with which Python takes it for one."""
    libraries = tmp_path / sysconfig.get_path("purelib", "posix_user").removeprefix(f"{site.getuserbase()}/")
    libraries.mkdir(parents=True)
    return libraries, {"PYTHONUSERBASE": tmp_path, "PYTHONPATH": libraries}


ADDRESS_VIEW = """
from django.http import HttpResponse
from django.urls import path

from shop import models

urlpatterns = [path("", lambda request: HttpResponse(models.PAYMENTS.URL))]
"""


@pytest.mark.parametrize(
    "setting",
    ["import os, types\nPAYMENTS = types.SimpleNamespace(URL=os.environ['PAYMENTS'])", "import payments as PAYMENTS"],
    ids=["in an object", "in a library"],
)
def test_no_fork_of_django_has_an_address_that_its_settings_read_for_another_trial(tmp_path, quick, setting):
    libraries, env = library_folder(tmp_path)
    (libraries / "payments.py").write_text("import os\nURL = os.environ['PAYMENTS']")
    models = "from django.conf import settings\nPAYMENTS = settings.PAYMENTS"
    settings = DJANGO["mysite/settings.py"] + setting
    write_project(
        tmp_path, DJANGO | {"mysite/urls.py": ADDRESS_VIEW, "shop/models.py": models, "mysite/settings.py": settings}
    )
    app = tb.App("python manage.py runserver {port}", cwd=tmp_path, env=env | {"PAYMENTS": "{app_url}"})

    results = tb.evaluate(
        lambda turn: str(respond(turn) == turn.app_url), asked("/", REFUSAL), repeat=3, app=app, **quick
    )

    assert [trial.messages[-1].content for trial in results.trials] == 3 * ["True"]


LIBRARIES = {
    "plain": "",
    "bound": "VALUE = os.environ['DATABASE_URL']",
    "configured": "VALUE = os.environ.get('MODE')",
    "parsing": "import sys\nVALUE = sys.argv[1]",
    "threaded": "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()",
    "plugging_in": "import own",
}
SERVER = f"""
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

os.environ["MODE"] = "set by the app"
import {", ".join(LIBRARIES)}, own

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        assert (bound.VALUE, configured.VALUE) == (os.environ["DATABASE_URL"], "set by the app")
        assert sys.orig_argv[1:] == ["server.py", parsing.VALUE]
        self.send_response(200)
        self.end_headers()
        warm = [name for name in {[*LIBRARIES, "own"]} if sys.modules[name].IMPORTER != str(os.getpid())]
        self.wfile.write(json.dumps(warm).encode())

HTTPServer(("127.0.0.1", int(parsing.VALUE)), Handler).serve_forever()
"""


@pytest.mark.parametrize("warm, ahead", [(True, ["plain"]), (False, [])])
def test_only_libraries_that_are_the_same_for_every_trial_are_imported_ahead(tmp_path, quick, warm, ahead):
    libraries, env = library_folder(tmp_path)
    for name, code in LIBRARIES.items():
        (libraries / f"{name}.py").write_text(IMPORTER + code)
    (tmp_path / "own.py").write_text(IMPORTER)
    (tmp_path / "server.py").write_text(SERVER)
    app = tb.App("python server.py {port}", cwd=tmp_path, env=env, warm=warm)

    results = tb.evaluate(respond, asked("/", REFUSAL), repeat=3, app=app, **quick)

    assert sorted(json.loads(trial.messages[-1].content) for trial in results.trials) == [[], ahead, ahead]
