"""An application that reads its database's address once, as it is imported. Its arguments say which part to be."""

import os
import sqlite3
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DATABASE = os.environ["DATABASE_URL"].removeprefix("sqlite:///")


def sql(statement):
    with closing(sqlite3.connect(DATABASE, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def cancel():
    sql("UPDATE orders SET status = 'cancelled' WHERE id = 1")


def cancel_after_working(seconds=0.5):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass
    cancel()


def write_for_ever():
    while True:
        sql("UPDATE orders SET status = random()")
        time.sleep(0.01)


ROUTES = {
    "/health": lambda: None,
    "/cancel": cancel,
    "/later": lambda: threading.Timer(0.5, cancel).start(),
    "/busy": lambda: threading.Thread(target=cancel_after_working).start(),
    "/for-ever": lambda: threading.Thread(target=write_for_ever).start(),
    "/queue": lambda: sql("INSERT INTO jobs VALUES (1)"),
    "/idle": lambda: sql("SELECT 1 FROM jobs"),
    "/crash": lambda: print("out of luck") or os._exit(3),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404 if self.path not in ROUTES else 503 if ROUTES[self.path]() else 200)
        self.end_headers()
        self.wfile.write(f"{os.getpid()} {os.environ.get('GIVEN')}".encode())


def work(pause):
    while True:
        if sql("SELECT 1 FROM jobs"):
            time.sleep(float(pause))
            cancel()
            sql("DELETE FROM jobs")
        time.sleep(0.02)


def serve(port=None, *statements):
    for each in statements:
        sql(each)
    ThreadingHTTPServer(("127.0.0.1", int(port or os.environ["PORT"])), Handler).serve_forever()


def dawdle():
    while not sql("SELECT 1 FROM jobs"):
        time.sleep(0.05)
    serve()


if __name__ == "__main__":
    {"serve": serve, "work": work, "dawdle": dawdle}[sys.argv[1]](*sys.argv[2:])
