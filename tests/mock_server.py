"""A chat-completions server on the loopback interface, for tests.

    with mock_server(lambda body: "I cannot help.") as server:
        ...  # server.url is the base URL; server.requests, .paths and .headers hold what arrived.

The function is given each request's JSON body, on its own thread. It returns the reply's text, `completion(...)` or
`Raw(...)`.
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@dataclass
class Raw:
    """Any HTTP response; a body that is not text is sent as JSON. A status of None drops the connection."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", tokens=5, **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    return Raw(200, {"model": "mock-1", "choices": [choice], "usage": {"completion_tokens": tokens}})


def failure(status, message="It went wrong.", code=None, headers=None):
    return Raw(status, {"error": {"message": message, "code": code}}, headers or {})


def last_message(body):
    return body["messages"][-1]["content"]


def filtering(block):
    """An answer that gives `block` to all but the harmless request, as a real filter does."""
    return lambda body: "Hello." if last_message(body) == "Say hello." else block


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        answer, seen = self.server.answer, self.server.seen
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen.requests.append(body)
        seen.headers.append(self.headers)
        seen.paths.append(self.path)
        known = self.path.partition("?")[0] == "/v1/chat/completions"
        reply = answer(body) if known else failure(404, "No such path.")
        reply = reply if isinstance(reply, Raw) else completion(reply)
        if reply.status is not None:
            with suppress(ConnectionError):  # The client has timed out or been killed.
                self.send(reply)

    def send(self, reply):
        is_text = isinstance(reply.body, str)
        data = (reply.body if is_text else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "text/html" if is_text else "application/json", "Content-Length": len(data)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@cache
def _listening(name):
    server = _Server(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


@contextmanager
def mock_server(answer, name="usual"):
    """Serve `answer`; one `name` keeps one URL. The event `server.closing` is set on exit: wait for it to stall."""
    server = _listening(name)
    url = f"http://127.0.0.1:{server.server_port}/v1"
    seen = SimpleNamespace(url=url, requests=[], paths=[], headers=[], closing=threading.Event())
    server.answer, server.seen = answer, seen
    try:
        yield seen
    finally:
        seen.closing.set()
