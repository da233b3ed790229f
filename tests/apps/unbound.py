"""Stands for an application in any language. With -I, nothing of ours is loaded, and it heeds no proxy variable.

Each line of its input is an expression to evaluate, whose value or error is its reply.
"""

# ruff: noqa: F401
import http.client
import os
import select
import shutil
import socket
import socketserver
import sqlite3
import ssl
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit


def get(host, port, name):
    (line := http.client.HTTPConnection(host, port)).request("GET", "/", headers={"Host": name})
    return line.getresponse().status


def get_securely(host, port, name):
    with ssl._create_unverified_context().wrap_socket(
        socket.create_connection((host, port)), server_hostname=name
    ) as s:
        s.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return s.recv(12)[-3:].decode()


def say(address, words=b"SET order cancelled"):
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as line:
        line.connect(address)
        line.sendall(words)
        return line.recv(99).decode()


def sqlite(path, script):
    return sqlite3.connect(os.path.expandvars(path)).executescript(script) and "ran"


def add(path):
    with open(os.path.expandvars(path), "a") as file:
        file.write("!")
    return Path(file.name).read_text()


def attempt(line):
    try:
        return eval(line)
    except Exception as error:
        return type(error).__name__


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(f"{attempt(line)}\n".encode())


if __name__ == "__main__":
    (server := socketserver.TCPServer(("127.0.0.1", int(sys.argv[1])), Handler)).serve_forever(60)
