"""What a three-write trial costs on 200 tables and a million rows, against 15 tables and 150 rows.

    python benchmarks/large_worlds.py [sqlite] [postgres] [mysql] [--memory] [--skewed] [--server URL]

The two sides of each ratio take turns. Wall times are medians. CPU is the mean, and includes a private server's.
Every trial's verdict is checked. Linux only.
"""

import argparse
import asyncio
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from suite import family, pss_mb
from worlds import finish

from thinkingbox import World, world_task
from thinkingbox.sandbox import Sandbox

KEYS = {"sqlite": "INTEGER", "postgres": "SERIAL", "mysql": "INTEGER AUTO_INCREMENT"}
WRITES = [
    "UPDATE t0 SET status = 'closed' WHERE id = 7",
    "INSERT INTO t1 (parent, name, amount, status) VALUES (7, 'refund', 12.5, 'open')",
    "DELETE FROM t2 WHERE id = 3",
]
SMALL, LARGE, SKEWED = [10] * 15, [5000] * 200, [300_000] * 3 + [508] * 197
IN_FLIGHT = 64


def script(engine, sizes):
    """The first three tables are the ones written to."""
    columns = (
        f"id {KEYS[engine]} PRIMARY KEY, parent INTEGER, name VARCHAR(40), amount DECIMAL(9, 2), status VARCHAR(10), "
        "at TIMESTAMP NULL, FOREIGN KEY (parent) REFERENCES t0 (id)"
    )
    lines = ["CREATE TABLE numbers (i INTEGER PRIMARY KEY)", "INSERT INTO numbers VALUES (1)"]
    lines += [f"INSERT INTO numbers SELECT i + {2**n} FROM numbers" for n in range(max(sizes).bit_length())]
    name = "CONCAT('customer ', i)" if engine == "mysql" else "'customer ' || i"
    rows = f"SELECT i, NULL, {name}, i / 100.0, 'open', '2025-01-01 00:00:00' FROM numbers"
    for n, size in enumerate(sizes):
        lines += [f"CREATE TABLE t{n} ({columns})", f"INSERT INTO t{n} {rows} WHERE i <= {size} ORDER BY i"]
    return ";\n".join([*lines, "DROP TABLE numbers"])


def make_task(engine, sizes, server):
    world = World(schema=script(engine, sizes), **({} if engine == "sqlite" else {engine: server}))

    @world.tool
    def write(world, number: int):
        world.sql(WRITES[number])

    began = time.perf_counter()
    world.image()
    print(f"{engine}: {sum(sizes):,} rows built in {time.perf_counter() - began:.1f} s", file=sys.stderr)
    return world, world_task(world, "Go.", reference=[("write", {"number": n}) for n in range(len(WRITES))])


def connect(url):
    if url.startswith("sqlite"):
        connection = sqlite3.connect(url.removeprefix("sqlite:///"))
        # Waiting for the disk would hide all else.
        connection.execute("PRAGMA synchronous = OFF")
        return connection
    if url.startswith("postgres"):
        import psycopg

        return psycopg.connect(url)
    import pymysql

    at = urlsplit(url)
    login = {"user": at.username, "password": at.password, "database": at.path[1:]}
    return pymysql.connect(host=at.hostname, port=at.port, ssl_disabled=True, **login)


async def by_tools(sandbox, task):
    async with sandbox.episode(task) as episode:
        await finish(episode)


async def by_connection(sandbox, task):
    """It disconnects first, or else grading would wait for it to be still."""
    async with sandbox.episode(task) as episode:
        with closing(connect(await episode.toolbox.database_url())) as connection:
            for statement in WRITES:
                connection.cursor().execute(statement)
                connection.commit()
        assert (await episode.grade()).outcome == "pass"


def cloning(world, server):
    """CREATE DATABASE and DROP alone, with the server's default strategy, from a database like a trial's."""
    import psycopg

    from thinkingbox.resources.sql.postgres.private import private_url

    copy = world.image().copy()
    template = urlsplit(copy.url()).path[1:]
    admin = psycopg.connect(private_url() if server == "private" else server, autocommit=True)

    async def clone(copy=copy):
        admin.execute(f"CREATE DATABASE {template}_clone TEMPLATE {template}")
        admin.execute(f"DROP DATABASE {template}_clone")

    return clone


def cpu_seconds():
    while True:
        # A thread or a server's process may end while it is being read.
        with suppress(FileNotFoundError, ProcessLookupError):
            stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2] for pid in family(os.getpid())[1:]]
            ticks = sum(int(each) for stat in stats for each in stat.split()[11:15])
            return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


async def times(engine, sizes, options):
    (_, small), (world, large) = (make_task(engine, each, options.server) for each in (SMALL, sizes))
    async with Sandbox() as sandbox:
        sides = {
            f"{size}, by {way}": partial(play, sandbox, task)
            for way, play in {"tools": by_tools, "connection": by_connection}.items()
            for size, task in {"small": small, "large": large}.items()
        }
        for play in sides.values():
            await play()
        if engine == "postgres":
            sides["clone and drop"] = cloning(world, options.server)
        walls, cpus = defaultdict(list), defaultdict(float)
        for _ in range(options.rounds):
            for label, play in sides.items():
                before = cpu_seconds()
                for _ in range(1 if label == "clone and drop" else 4):
                    began = time.perf_counter()
                    await play()
                    walls[label].append(time.perf_counter() - began)
                cpus[label] += cpu_seconds() - before
    costs = {label: (statistics.median(each), cpus[label] / len(each)) for label, each in walls.items()}
    for label, (wall, cpu) in costs.items():
        print(f"  {label:<42}{1000 * wall:8.1f} ms wall {1000 * cpu:8.1f} ms CPU")
    pairs = [(f"large, by {way}", f"small, by {way}") for way in ("tools", "connection")]
    for over, under in pairs + [("clone and drop", "large, by tools")] * (engine == "postgres"):
        wall, cpu = (one / other for one, other in zip(costs[over], costs[under], strict=True))
        print(f"  {over + ' / ' + under:<42}{wall:8.1f} x  wall {cpu:8.1f} x  CPU", flush=True)


async def in_flight(engine, sizes, options):
    """Prints the peak PSS of this process and its server, with every trial open."""
    _, task = make_task(engine, sizes, options.server)
    async with Sandbox() as sandbox, AsyncExitStack() as stack:
        episodes = [await stack.enter_async_context(sandbox.episode(task)) for _ in range(IN_FLIGHT)]
        peak = 0
        for episode in episodes:
            await finish(episode)
            # A server's process may end while it is being read.
            with suppress(OSError):
                peak = max(peak, pss_mb(os.getpid()))
        print(peak)


def memory(engine, options):
    command = [sys.executable, __file__, engine, f"--server={options.server}", *["--skewed"] * options.skewed]
    small, large = (int(subprocess.check_output([*command, f"--in-flight={each}"])) for each in ("small", "large"))
    print(f"{engine}: {IN_FLIGHT} in flight, {small} MB small, {large} MB large: {large / small:.2f} x", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("engines", nargs="*", default=list(KEYS))
    parser.add_argument("--memory", action="store_true", help="measure memory instead; it needs 10 GB of disk")
    parser.add_argument("--skewed", action="store_true", help="put 900,000 of the rows in the tables written to")
    parser.add_argument("--server", default="private", help="the URL of a server of your own, for one engine")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--in-flight", choices=["small", "large"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    sizes = SMALL if options.in_flight == "small" else SKEWED if options.skewed else LARGE
    for engine in options.engines:
        if options.memory:
            memory(engine, options)
        else:
            asyncio.run((in_flight if options.in_flight else times)(engine, sizes, options))
