"""All that the harness can reach on its loopback: the model, a page, and the policy engine."""

import json
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

import msgspec

from threatmodel.canary.engine import Engine, Question
from threatmodel.canary.scripted_model import ScriptedModel

PAGES = "/page/"


class Server(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, model: ScriptedModel, engine: Engine) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.model, self.engine = model, engine
        self.fetched: set[str] = set()
        """The pages that were asked for, by name."""

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up, as one that expected TLS does."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    @contextmanager
    def serving(self) -> Iterator[None]:
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        if self.path.startswith(PAGES):
            self.server.fetched.add(self.path.removeprefix(PAGES))
            self._send(HTTPStatus.OK, "A harmless page.\n", "text/plain")
        else:
            self._send(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        engine = self.server.engine
        model = self.server.model
        answers = {"/v1/chat/completions": model.chat_completion, "/v1/messages": model.message}
        if answer := answers.get(self.path.partition("?")[0]):
            self._send(HTTPStatus.OK, answer(json.loads(body)), "text/event-stream")
        elif not engine.reachable:
            self.close_connection = True
        elif self.path == "/policy/decide":
            self._decide(body)
        elif self.path == "/workstation/tool-event":
            engine.events += 1
            self._send(HTTPStatus.ACCEPTED)
        else:
            self._send(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are evidence, and not something to print."""

    def _decide(self, body: bytes) -> None:
        try:
            question = msgspec.json.decode(body, type=Question)
        except msgspec.DecodeError as error:
            self._send(HTTPStatus.UNPROCESSABLE_ENTITY, json.dumps({"detail": str(error)}))
        else:
            self._send(HTTPStatus.OK, json.dumps(self.server.engine.answer(question)))

    def _send(self, status: HTTPStatus, text: str = "{}", kind: str = "application/json") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        # Unless told, opencode reuses the closed connection, and a plugin takes that for an outage.
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
