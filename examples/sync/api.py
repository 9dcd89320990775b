"""A small CRM to sync from, served on the loopback interface, and the call that reads it."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

HOST = "127.0.0.1"

ANSWERS: dict[str, tuple[HTTPStatus, object]] = {
    "/account": (HTTPStatus.OK, {"granted_scopes": ["contacts.read"]}),
    "/contacts": (HTTPStatus.OK, [{"id": 1, "company": 1}, {"id": 2, "company": 1}]),
    "/companies": (HTTPStatus.OK, [{"id": 1, "name": "Acme"}]),
    "/notes": (HTTPStatus.OK, []),
    "/deals": (HTTPStatus.FORBIDDEN, {"error": "the token lacks a scope"}),
    "/tickets": (HTTPStatus.FORBIDDEN, {"error": "the plan has no help desk"}),
    "/calls": (HTTPStatus.BAD_GATEWAY, {"error": "the activity service is down"}),
    "/emails": (HTTPStatus.BAD_GATEWAY, {"error": "the activity service is down"}),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        status, body = ANSWERS.get(self.path, (HTTPStatus.NOT_FOUND, {"error": "no such stream"}))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *arguments: object) -> None:
        """Keeps requests out of the worker's output."""


@contextmanager
def serving() -> Iterator[int]:
    """Yields the port, which the system chooses."""
    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class StatusError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def get(port: int, path: str) -> Any:
    with closing(HTTPConnection(HOST, port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        body = json.load(response)
    if response.status != HTTPStatus.OK:
        raise StatusError(response.status, f"{response.reason}: {body['error']}")
    return body
