"""Kill a run at random moments, run once more, and list the processes, folders, databases and roles that are left.

The run has two apps, `migrate`, files and mail. Each round has a TMPDIR of its own. A shared server is one that this
script starts, and that outlives the runs. Exits 1 if anything is left.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

ENGINES = ("sqlite", "private-postgres", "private-mysql", "shared-postgres", "shared-mysql")

APP = """
import os, smtplib, subprocess, sys, time
from http.server import BaseHTTPRequestHandler, HTTPServer

def sql(statement):
    url = os.environ["DATABASE_URL"]
    if url.startswith("sqlite"):
        import sqlite3
        db = sqlite3.connect(url[10:])
    elif url.startswith("postg"):
        import psycopg
        db = psycopg.connect(url)
    else:
        import pymysql
        parts = {each: os.environ[f"MYSQL_{each.upper()}"] for each in ("host", "user", "password", "database")}
        db = pymysql.connect(port=int(os.environ["MYSQL_PORT"]), **parts)
    db.cursor().execute(statement)
    db.commit()
    return db

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.held = sql("INSERT INTO orders VALUES (1)")
        with open(os.path.join(os.environ["FILES"], "receipt"), "w") as receipt:
            receipt.write("1")
        with smtplib.SMTP("127.0.0.1", int(os.environ["SMTP_PORT"])) as mail:
            mail.sendmail("shop@example.com", "ada@example.com", "Subject: Ordered")
        self.send_response(200)
        self.end_headers()

if sys.argv[1] == "migrate":
    sql("CREATE TABLE orders (id INT PRIMARY KEY)")
else:
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
RUN = """
import http.client, sys
import thinkingbox as tb

def respond(turn):
    app = http.client.HTTPConnection(turn.app_url.removeprefix("http://"))
    app.request("GET", "/")
    return str(app.getresponse().status)

server = dict([sys.argv[2:]] if sys.argv[2:] else [])
world = tb.World("shop", migrate="python app.py migrate", files=True, mail=True, **server)
changes = [tb.insert("orders", id=1), tb.insert("@files", path="receipt"), tb.insert("@mail", to="ada@example.com")]
apps = [tb.App("python app.py {port}", env={"FILES": "{files_path}", "SMTP_PORT": "{smtp_port}"}), tb.App("sleep 600")]
task = tb.world_task(world, "Order.", expect=tb.Expect(changes=changes))
tb.evaluate(respond, task, repeat=int(sys.argv[1]), app=apps, config="quick.yaml").check(1)
"""


def server_for(engine: str) -> tuple[list[str], Callable[[], set[str]]]:
    """The world's option, and a way to list the databases and roles on a shared server."""
    kind, _, name = engine.partition("-")
    if kind != "shared":
        return [name, kind] if name else [], set
    if name == "postgres":
        import psycopg

        from thinkingbox.resources.sql.postgres.private import private_url

        admin = psycopg.connect(private_url(), autocommit=True)
        names = "SELECT 'database ' || datname FROM pg_database UNION SELECT 'role ' || rolname FROM pg_roles"
        return [name, private_url()], lambda: {each for (each,) in admin.execute(names)}
    from thinkingbox.resources.sql.mysql import private, server

    connection = server.Server(private.private_url(), sweeps=False).as_user()
    names = "SELECT CONCAT('database ', schema_name) FROM information_schema.schemata UNION "
    names += "SELECT CONCAT('role ', user) FROM mysql.user"
    return [name, private.private_url()], lambda: {each for (each,) in connection.texts(names)}


def processes_in(home: Path) -> set[str]:
    """Each that a run starts works in the project or in its TMPDIR."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(home):
                found.add(f"process {process.name} {(process / 'comm').read_text().strip()}")
    return found


def play(option: list[str], kill_after: float | None, *, group: bool = False) -> tuple[float, set[str]]:
    """How long the first run lasted, and what is there as soon as the next has ended."""
    home = Path(tempfile.mkdtemp(prefix="killed_run_")).resolve()
    # As root, a private server runs as nobody.
    home.chmod(0o755)
    (temporary := home / "tmp").mkdir()
    for name, text in {"app.py": APP, "run.py": RUN, "quick.yaml": "limits: {settle_seconds: 0.1}"}.items():
        (home / name).write_text(text)
    env = os.environ | {"TMPDIR": str(temporary), "THINKINGBOX_CACHE": str(home / "cache")}
    began = time.monotonic()
    try:
        with subprocess.Popen([sys.executable, "run.py", "8", *option], cwd=home, env=env, process_group=0) as run:
            try:
                if run.wait(kill_after):
                    sys.exit("The run failed by itself.")
            except subprocess.TimeoutExpired:
                os.kill(-run.pid if group else run.pid, signal.SIGKILL)
        lasted = time.monotonic() - began
        if kill_after is not None:
            subprocess.run([sys.executable, "run.py", "1", *option], cwd=home, env=env, check=True, timeout=300)
        return lasted, processes_in(home) | {f"folder {each.name}" for each in temporary.iterdir()}
    finally:
        shutil.rmtree(home, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--kills", type=int, default=12, help="for each engine")
    parser.add_argument("--seed", type=int, default=1)
    given, is_clean = parser.parse_args(), True
    for engine in given.engines:
        option, names = server_for(engine)
        chance, whole = random.Random(f"{given.seed} {engine}"), 0.0
        for number in range(-1, given.kills):
            # One moment in each equal part of a run.
            share, before, group = (number + chance.random()) / given.kills, names(), bool(number % 2)
            lasted, left = play(option, share * whole if whole else None, group=group)
            what = f"{'group' if group else 'process'} killed at {share:.0%}" if whole else "not killed"
            whole, left = whole or lasted, left | (names() - before)
            print(f"{engine}: {what}, {lasted:.1f} s: {', '.join(sorted(left)) or 'nothing'} left", flush=True)
            is_clean &= not left
    sys.exit(not is_clean)


if __name__ == "__main__":
    main()
