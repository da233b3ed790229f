"""A scripted chat-completions endpoint on loopback: the only fake in the tests."""

import contextlib
import itertools
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """An HTTP reply sent as it is. A status of None drops the connection, and a generator is sent in chunks."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)


def calls(*pairs):
    """An assistant message that calls tools: `calls(("name", {"argument": 1}), ...)`."""
    functions = [{"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)} for name, a in pairs]
    made = [{"id": f"call_{n}", "type": "function", "function": function} for n, function in enumerate(functions)]
    return {"content": None, "tool_calls": made}


class Endpoint:
    """`models[name]` answers requests for that model.

    It is a reply, a list of replies (the last one repeats) or a function from the request body to a reply.
    A reply is text, an assistant message or `Raw`.
    """

    def __init__(self):
        self.models = {}
        self.requests = []
        self.headers = []
        self.paths = []
        self.envelope = {}
        """Other keys of each completion, for a client that insists on them."""
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                endpoint.requests.append(request)
                endpoint.headers.append(self.headers)
                endpoint.paths.append(self.path)
                raw = endpoint._answer(request)
                if raw.status is None:
                    self.close_connection = True
                    return
                self.send_response(raw.status)
                for name, value in {"Content-Type": "application/json", **raw.headers}.items():
                    self.send_header(name, value)
                if isinstance(raw.body, Iterator):
                    self.send_header("Transfer-Encoding", "chunked")
                    self.end_headers()
                    for chunk in itertools.chain(map(str.encode, raw.body), [b""]):
                        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                    return
                data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def handle(self):
                with contextlib.suppress(ConnectionError):
                    super().handle()

            def log_message(self, *args):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

        self._server = Server(("127.0.0.1", 0), Handler)
        self.base_url = f"http://127.0.0.1:{self._server.server_address[1]}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def config(self, name, **more):
        """The config-file entry for one of the models."""
        return {"type": "aoai", "deployment": name, "endpoint_url": f"{self.base_url}/chat/completions", **more}

    def sent_to(self, name):
        return [request for request in self.requests if request.get("model") == name]

    def _answer(self, request):
        reply = self.models.get(request.get("model"))
        if reply is None:
            return Raw(404, {"error": {"message": "The model does not exist", "code": "model_not_found"}})
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, Raw):
            return reply
        message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
        return Raw(200, {**self.envelope, "choices": [choice], "usage": usage})
