"""A public application, unmodified, under five tasks: `python benchmarks/public_apps/run.py APP --checkout PATH`.

Each application's file says which version to check out and how to prepare it. Its right agent must pass every trial,
each wrong agent must fail with just the differences that the file lists, and the source database must stay as it was.
For an application on a server, the source is a scratch database that its own migrations fill.
"""

import argparse
import importlib
import os
import re
import resource
import secrets
import shlex
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import psycopg
import pymysql
from pymysql.constants import CLIENT

import thinkingbox as tb
from thinkingbox.analysis.state_diff import listed_differences
from thinkingbox.resources.sql.mysql import private as private_mysql
from thinkingbox.resources.sql.postgres import private as private_postgres

PREPARED = {
    "helpdesk": [".venv/bin/python", "demodesk/db.sqlite3"],
    "fastapi_template": ["backend/.venv/bin/uvicorn"],
    "kutt": ["node_modules/knex"],
    "hedgedoc": ["node_modules/sequelize", "config.json"],
}


def migrate_source(binding, url, names, **more):
    """The variables stay set, as on a developer's machine, so an app that was left unbound would write the source."""
    address = urlsplit(url)
    parts = address.hostname, address.port, address.path[1:], address.username, address.password
    os.environ.update({name: unquote(str(part)) for name, part in zip(names, parts, strict=True) if part}, **more)
    for command in binding.migrate.commands:
        done = subprocess.run(shlex.split(command), cwd=binding.HOME, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"`{command}` failed.\n{done.stdout}{done.stderr}")


def scratch(server):
    name = f"public_app_{secrets.token_hex(4)}"
    os.environ["APP_DATABASE"] = url = urlsplit(server)._replace(path=f"/{name}").geturl()
    return name, url


@contextmanager
def on_sqlite(name, _):
    binding = importlib.import_module(name)
    yield binding, (binding.HOME / "demodesk/db.sqlite3").read_bytes


@contextmanager
def on_postgres(name, server):
    server = private_postgres.private_url() if server == "private" else server
    database, url = scratch(server)

    def dump():
        command = [private_postgres.installed_programs() / "pg_dump", url]
        # These lines hold a key that is drawn for each dump.
        return re.sub(rb"(?m)^\\(un)?restrict .*", b"", subprocess.check_output(command))

    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {database}")
        try:
            binding = importlib.import_module(name)
            migrate_source(binding, url, [f"POSTGRES_{each}" for each in ("SERVER", "PORT", "DB", "USER", "PASSWORD")])
            with psycopg.connect(url) as source:
                source.execute(binding.DATA)
            yield binding, dump
        finally:
            admin.execute(f"DROP DATABASE {database} WITH (FORCE)")


@contextmanager
def on_mariadb(name, server):
    server = private_mysql.private_url() if server == "private" else server
    (database, url), address = scratch(server), urlsplit(server)
    login = {"user": unquote(address.username or ""), "password": unquote(address.password or "")}
    options = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS}

    def rows(sql):
        admin.execute(sql)
        return admin.fetchall()

    def dump():
        tables = [table for (table,) in rows("SHOW TABLES")]
        return [(rows(f"SHOW CREATE TABLE `{each}`"), Counter(rows(f"SELECT * FROM `{each}`"))) for each in tables]

    with pymysql.connect(host=address.hostname, port=address.port or 3306, **login, **options) as connection:
        admin = connection.cursor()
        admin.execute(f"CREATE DATABASE {database}; USE {database}")
        try:
            binding = importlib.import_module(name)
            names = [f"DB_{each}" for each in ("HOST", "PORT", "NAME", "USER", "PASSWORD")]
            migrate_source(binding, url, names, DB_CLIENT="mysql2", CMD_DB_URL=url)
            admin.execute(binding.DATA)
            yield binding, dump
        finally:
            admin.execute(f"DROP DATABASE {database}")


SOURCES = {"helpdesk": on_sqlite, "fastapi_template": on_postgres, "kutt": on_mariadb, "hedgedoc": on_mariadb}


def cpu_seconds():
    """Of this process, of a database server that it started, and of all else that it started, living or not."""
    spent = Counter(ours=time.process_time(), app=sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    def add_children(pid, whose):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            try:
                for child in listing.read_text().split():
                    name, _, rest = Path(f"/proc/{child}/stat").read_text().rpartition(") ")
                    part = "server" if name.endswith(("(postgres", "(mariadbd", "(mysqld")) else whose
                    spent[part] += sum(map(int, rest.split()[11:15])) / os.sysconf("SC_CLK_TCK")
                    add_children(child, part)
            except (FileNotFoundError, ProcessLookupError):
                continue

    add_children(os.getpid(), "app")
    return spent


def right_agent(binding, world, repeat):
    before, began = cpu_seconds(), time.monotonic()
    results = tb.evaluate(binding.respond, binding.tasks(world), repeat=repeat, concurrency=8, app=binding.app)
    spent, trials = cpu_seconds() - before, len(results.trials)
    parts = ", ".join(f"{part} {1000 * seconds / trials:.0f}" for part, seconds in spent.items())
    print(f"Right agent: {results}")
    print(f"CPU a trial: {1000 * spent.total() / trials:.0f} ms ({parts}); {time.monotonic() - began:.0f} s in all")
    return bool(results)


def wrong_agents(binding, world, verbose):
    def respond(turn):
        return binding.respond(turn, {ask: script for ask, (script, _) in binding.WRONG.items()})

    tasks, caught = binding.tasks(world), 0
    results = tb.evaluate(respond, tasks, concurrency=8, app=binding.app)
    for task, trial in zip(tasks, results.trials, strict=True):
        found = sorted(described(each) for state in effects(trial) for each in listed_differences(state) or ())
        if trial.outcome == "fail" and found == sorted(binding.WRONG[task.query][1]):
            caught += 1
        else:
            print(f"{task.uid}: {trial.outcome}, with {found}")
    print(f"Wrong agents: {caught} of {len(tasks)} failed with the right diff.")
    if verbose or caught < len(tasks):
        print(results)
    return caught == len(tasks)


def effects(trial):
    return context.effects.values() if (context := trial.stored_context()) else ()


def described(difference):
    """A new row's key is left out, since it may differ from run to run."""
    row = "" if difference.change == "insert" else "".join(f"[{each}]" for each in difference.key.values())
    column = f".{difference.column}" if difference.column else ""
    return f"{difference.kind} {difference.change} {difference.table}{row}{column}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("app", choices=SOURCES)
    parser.add_argument("--checkout", type=Path, required=True, help="the application's own repository")
    parser.add_argument("--server", help="an administrator's URL on PostgreSQL or MariaDB, or `private` to start one")
    parser.add_argument("--repeat", type=int, default=20, help="trials of the right agent for each task")
    parser.add_argument("--migrate", action="store_true", help="build the world with `migrate`, not from the source")
    parser.add_argument("--verbose", action="store_true", help="print the wrong agents' diffs")
    given = parser.parse_args()
    file = Path(__file__).with_name(f"{given.app}.py")
    if missing := [each for each in PREPARED[given.app] if not (given.checkout / each).exists()]:
        parser.error(f"{given.checkout} has no {' or '.join(missing)}. {file} says how to prepare it.")
    if SOURCES[given.app] is not on_sqlite and not given.server:
        parser.error(f"{given.app} needs --server: the URL of a server for a scratch database, or `private`.")
    os.environ["APP_CHECKOUT"] = str(given.checkout.absolute())
    lines = file.read_text().partition("# The binding.\n")[2].splitlines()
    print(f"Binding: {len(lines)} lines, for both ways to make the world.")
    with SOURCES[given.app](given.app, given.server) as (binding, dump):
        before, world = dump(), binding.migrated if given.migrate else binding.world
        held = [right_agent(binding, world, given.repeat), wrong_agents(binding, world, given.verbose)]
        held.append(dump() == before)
    print("Source: unchanged." if held[-1] else "Source: CHANGED.")
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
