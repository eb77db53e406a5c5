"""A real Kubernetes API server on loopback. It validates and stores objects, and runs no pod."""

import json
import secrets
import ssl
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any, Self

import trustme

from tests.support.ports import free_port
from tests.support.process import ServerProcess
from tests.support.programs import program


class Etcd(ServerProcess):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "etcd.log")
        self.url = f"http://127.0.0.1:{free_port()}"

    def start(self) -> Self:
        peer = f"http://127.0.0.1:{free_port()}"
        flags = {
            "data-dir": "etcd",
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        self._spawn([str(program("etcd")), *(f"--{key}={value}" for key, value in flags.items())])
        return self


class ApiServer(ServerProcess):
    def __init__(self, folder: Path, etcd: Etcd) -> None:
        super().__init__(folder / "apiserver.log")
        self._folder, self._etcd = folder, etcd
        self._port, self._token = free_port(), secrets.token_hex()
        authority = trustme.CA()
        certificate = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate.cert_chain_pems[0].write_to_path(folder / "server.pem")
        certificate.private_key_pem.write_to_path(folder / "key.pem")
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")

    def start(self) -> Self:
        flags = {
            "etcd-servers": self._etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "tls-cert-file": "server.pem",
            "tls-private-key-file": "key.pem",
            "token-auth-file": "tokens.csv",
            "service-account-issuer": "https://127.0.0.1",
            "service-account-key-file": "key.pem",
            "service-account-signing-key-file": "key.pem",
        }
        command = [str(program("kube-apiserver")), *(f"--{k}={v}" for k, v in flags.items())]
        self._spawn(command)
        self.wait_until(lambda: self.request("GET", "/readyz")[0] == 200, 120, interval=0.2)
        return self

    @property
    def kubeconfig(self) -> str:
        cluster = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority": str(self._folder / "ca.pem"),
        }
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": "test", "user": {"token": self._token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "current-context": "test",
            }
        )

    def request(self, method: str, path: str, body: object = None) -> tuple[int, str]:
        """The status and the body of the answer."""
        trust = ssl.create_default_context(cafile=self._folder / "ca.pem")
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with closing(HTTPSConnection("127.0.0.1", self._port, timeout=30, context=trust)) as server:
            server.request(method, path, None if body is None else json.dumps(body), headers)
            response = server.getresponse()
            return response.status, response.read().decode()

    def get(self, path: str) -> Any:
        status, text = self.request("GET", path)
        assert status == 200, text
        return json.loads(text)

    def create(self, path: str, body: object) -> None:
        status, text = self.request("POST", path, body)
        assert status == 201, text
