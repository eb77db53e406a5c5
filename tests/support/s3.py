"""A real S3 server on loopback: SeaweedFS, from the PATH or from conda-forge."""

import json
from pathlib import Path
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
    def options(self) -> dict[str, str]:
        """For `snapshots.options`. A client without them would look for a cloud's credentials."""
        return {
            "endpoint": f"http://127.0.0.1:{self._ports['s3.port']}",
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
