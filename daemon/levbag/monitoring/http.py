"""The read-only HTTP routes: /metrics, /healthz, /readyz and /status."""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client.exposition import choose_encoder

from levbag.config.units import split_address
from levbag.errors import Failure
from levbag.monitoring.monitor import Monitor

_TEXT = "text/plain; charset=utf-8"


@contextmanager
def serving(listen: str, monitor: Monitor) -> Iterator[int]:
    """Answers requests on other threads. Yields the port."""
    try:
        server = _Server(*split_address(listen), monitor)
    except OSError as error:
        raise Failure(
            f"Cannot listen on {listen}: {error.strerror}. Set http.listen to another address."
        ) from error
    threading.Thread(target=server.serve_forever, args=(0.05,), name="http", daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, monitor: Monitor) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.monitor = monitor
        super().__init__((host, port), _Routes)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A scraper that hangs up early is no news."""


class _Routes(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        status, content_type, body = self._answer(self.path.partition("?")[0])
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def _answer(self, route: str) -> tuple[HTTPStatus, str, bytes]:
        monitor = self.server.monitor
        match route:
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                return HTTPStatus.OK, content_type, encode(monitor.metrics.registry)
            case "/healthz":
                return _probe(monitor.is_healthy, "the loop has stalled")
            case "/readyz":
                return _probe(monitor.is_ready, monitor.problem or monitor.phase)
            case "/status":
                return HTTPStatus.OK, "application/json", json.dumps(monitor.status()).encode()
        return HTTPStatus.NOT_FOUND, _TEXT, b"Try /metrics, /healthz, /readyz or /status.\n"

    def log_message(self, format: str, *args: Any) -> None:
        """Probes would fill the log."""


def _probe(passes: bool, why_not: str) -> tuple[HTTPStatus, str, bytes]:
    if passes:
        return HTTPStatus.OK, _TEXT, b"ok\n"
    return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"{why_not}\n".encode()
