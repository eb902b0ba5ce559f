"""An HTTP server on the loopback interface, to stand in for the Hub, a proxy or an engine."""

from __future__ import annotations

import threading
import unittest
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

SILENCE = object()


class Request(NamedTuple):
    method: str
    path: str
    headers: Message

    @property
    def key(self) -> str | None:
        return self.headers["Authorization"]


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        request = Request(self.command, self.path.partition("?")[0], self.headers)
        self.server.requests.append(request)
        reply = self.server.pages.get(request.path, self.server.absent)
        if isinstance(reply, list):
            reply = reply.pop(0)
        if reply is SILENCE:
            self.server.is_over.wait()
            return
        if request.path in self.server.keys and request.key != f"Bearer {self.server.keys[request.path]}":
            reply = (401, {}, "")
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_HEAD = do_CONNECT = do_GET

    def log_message(self, *_: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    """It serves until the test ends. A page is a body, a (status, headers, body), SILENCE, or a list of those to give
    in turn."""

    def __init__(self, test: unittest.TestCase, absent: Any = (404, {}, "")) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.absent, self.is_over = f"http://127.0.0.1:{self.server_port}", absent, threading.Event()
        self.pages: dict[str, Any] = {}
        self.keys: dict[str, str] = {}  # For the paths that ask for one.
        self.requests: list[Request] = []
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        for step in (self.server_close, self.shutdown, self.is_over.set):
            test.addCleanup(step)

    def handle_error(self, *_: Any) -> None:
        """A client that has had enough hangs up."""
