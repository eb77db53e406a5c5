"""A stand-in for Schema Registry on loopback: the part of its REST API that serializers use."""

import base64
import json
import ssl
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

Answer = tuple[int, Any]


class StandInRegistry:
    """Serves while it is entered, and keeps its port and its schemas for the next time.

    `outage` replaces every answer, and clearing `awake` holds them up.
    """

    def __init__(self, user_info: str | None = None, tls: ssl.SSLContext | None = None) -> None:
        self.user_info = user_info
        self.outage: Answer | None = None
        self.awake = threading.Event()
        self.requests: list[str] = []
        self._tls = tls
        self._port = 0
        self._schemas: list[dict[str, Any]] = []
        self._subjects: dict[str, list[dict[str, Any]]] = {}

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self._port}"

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Self:
        handler = type("Handler", (_Handler,), {"registry": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self._port = self._server.server_port
        self.awake.set()
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop(self) -> None:
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject: str, schema: dict[str, Any]) -> dict[str, Any]:
        known = (one for one in self._schemas if one["schema"] == schema["schema"])
        if (stored := next(known, None)) is None:
            stored = schema | {"id": len(self._schemas) + 1, "guid": str(uuid.uuid4())}
            self._schemas.append(stored)
        if stored not in (versions := self._subjects.setdefault(subject, [])):
            versions.append(stored)
        return stored | {"subject": subject, "version": versions.index(stored) + 1}

    def answer(self, target: str, authorization: str | None, body: Any) -> Answer:
        self.requests.append(target)
        self.awake.wait()
        if self.outage:
            return self.outage
        expected = self.user_info and f"Basic {base64.b64encode(self.user_info.encode()).decode()}"
        if expected and authorization != expected:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        url = urlsplit(target)
        status, found = self._route([unquote(part) for part in url.path.split("/")[1:]], body)
        is_protobuf = isinstance(found, dict) and found.get("schemaType") == "PROTOBUF"
        if is_protobuf and body is None and parse_qs(url.query).get("format") != ["serialized"]:
            found = found | {"schema": "message AsText {}"}
        return status, found

    def _route(self, path: list[str], body: Any) -> Answer:
        match path:
            case ["schemas", "types"]:
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case ["schemas", "ids" | "guids" as field, wanted]:
                found = [one for one in self._schemas if str(one[field[:-1]]) == wanted]
                return (200, found[0]) if found else _absent(40403)
            case ["subjects", subject] | ["subjects", subject, "versions"] if body:
                return 200, self.register(subject, body)
            case ["subjects", subject, "versions", *_] if subject not in self._subjects:
                return _absent(40401)
            case ["subjects", subject, "versions"]:
                return 200, list(range(1, len(self._subjects[subject]) + 1))
            case ["subjects", subject, "versions", version]:
                return 200, self.register(subject, self._subjects[subject][int(version) - 1])
        return _absent(404)


def _absent(code: int) -> Answer:
    return 404, {"error_code": code, "message": "Not found"}


class _Handler(BaseHTTPRequestHandler):
    registry: StandInRegistry

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization = self.headers.get("Authorization")
        status, body = self.registry.answer(self.path, authorization, json.loads(sent or "null"))
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        """`requests` has them."""
