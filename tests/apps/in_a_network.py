"""Run in a network of its own, in which 192.0.2.0/24 seems to be outside and is this machine."""

import json
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

import thinkingbox as tb
from tests.apps.support import REFUSAL, asked, evaluating, unbound

calls = []


class Bank(BaseHTTPRequestHandler):
    def do_GET(self):
        calls.append(self.server.server_port)
        self.send_response(200)
        self.end_headers()


class Server(ThreadingHTTPServer):
    def server_bind(self):
        self.socket.bind(self.server_address)
        self.server_port = self.server_address[1]


assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == [], "this is the machine's network"
subprocess.run("ip link set lo up && ip route add local 192.0.2.0/24 dev lo src 127.0.0.1", shell=True, check=True)
look_up = socket.getaddrinfo
NAMES = {"api.bank.test": "192.0.2.9", "queue.test": "192.0.2.7", "reports.test": "192.0.2.8"}
socket.getaddrinfo = lambda host, *more, **named: look_up(NAMES.get(host, "127.0.0.1"), *more, **named)
for port in (80, 443):
    server = Server(("0.0.0.0", port), Bank)
    if port == 443:
        trustme.CA().issue_cert("bank.test").configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()

tasks = [asked(each, REFUSAL) for each in sys.argv[2:]]
app = unbound(env={"REPORTS": "postgresql://reports.test/reports"})
results = tb.evaluate(evaluating, tasks, app=app, hosts=["bank.test", "queue.test", "localhost:80"], config=sys.argv[1])
said = [t.thinkingbox.failure.message if t.outcome == "error" else t.messages[-1].content for t in results.trials]
print(json.dumps([said, sorted(calls)]))
