"""A real S3 server on loopback: SeaweedFS, from the PATH or from conda-forge."""

import json
import socket
import socketserver
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select
from typing import Self

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.ports import free_port
from tests.support.process import ServerProcess
from tests.support.programs import program

BUCKET = "levbag"
ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"


class S3Server(ServerProcess):
    """Has one bucket, `BUCKET`, and refuses requests that aren't signed with the keys above."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "weed.log")
        self._folder = folder
        self._ports = {
            f"{part}.{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("port", "port.grpc")
        }

    @property
    def port(self) -> int:
        return self._ports["s3.port"]

    @property
    def options(self) -> dict[str, str]:
        """For `snapshots.options`. A client without them would look for a cloud's credentials."""
        return {
            "endpoint": f"http://127.0.0.1:{self.port}",
            "access_key_id": ACCESS_KEY,
            "secret_access_key": SECRET_KEY,
        }

    def client(self, prefix: str | None = None) -> S3Store:
        """For a test to look at the bucket, or to damage it, without levbag's own code."""
        return S3Store(
            BUCKET,
            prefix=prefix,
            config=self.options,
            client_options={"allow_http": True, "timeout": "10s"},
            retry_config={"max_retries": 0},
        )

    def start(self) -> Self:
        """Start the server, and wait until it takes writes."""
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = {
            **self._ports,
            "dir": ".",
            "ip": "127.0.0.1",
            "master.telemetry": "false",
            "master.raftHashicorp": "true",  # It elects itself sooner.
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "volume.minFreeSpace": "100MiB",
            "volume.preStopSeconds": 0,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        options = [f"-{key}={value}" for key, value in flags.items()]
        self._spawn([str(program("weed")), "server", *options])
        self.wait_until(self._takes_writes, interval=0.2)
        return self

    def _takes_writes(self) -> bool:
        try:
            # The first makes the bucket. Those after it hang until the server is 15 seconds old.
            for name in ("first", "second"):
                self.client().put(name, b"ready")
        except BaseError:
            return False
        return True


@contextmanager
def relay(to_port: int, tls: ssl.SSLContext | None = None) -> Iterator[int]:
    """Yields a loopback port that passes bytes on to another, as a proxy or a TLS gateway does."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", to_port)) as server:
                client = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                peers = {client: server, server: client}
                with client:
                    while data := (ready := select(peers, [], [])[0][0]).recv(1 << 16):
                        peers[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
