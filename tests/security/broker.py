"""A real broker with a listener for each way of securing it, and ACLs that deny by default."""

import os
import subprocess
import time
import uuid
from pathlib import Path

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from tests.support.broker import POM, LocalBroker
from tests.support.jars import classpath
from tests.support.ports import free_port

LISTENERS = {
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SCRAM": "SASL_SSL",
    "BARE": "SASL_PLAINTEXT",
    "IAM": "SASL_SSL",
    "OIDC": "SASL_SSL",
}
RESOURCES = {"Topic": "TOPIC", "Group": "GROUP", "Transactional id": "TRANSACTIONAL_ID"}


class SecuredBroker(LocalBroker):
    """Clients with no identity are super users, so tests look on through `bootstrap`."""

    def __init__(self, folder):
        super().__init__(folder)
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in LISTENERS}
        self._authority = trustme.CA()
        self.ca_file = str(self.folder / "ca.pem")
        self._authority.cert_pem.write_to_path(self.ca_file)
        (self.folder / "broker.pem").write_text("".join(self._issue("broker")))
        for key in ("listeners", "advertised.listeners"):
            self.properties[key] += "".join(f",{n}://{at}" for n, at in self.addresses.items())
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **LISTENERS}
        login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        bearer = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;"
        self.properties |= {
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self.folder / "broker.pem"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]+).*$/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.scram.scram-sha-512.sasl.jaas.config": login,
            "listener.name.bare.scram-sha-512.sasl.jaas.config": login,
            "listener.name.iam.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.iam.oauthbearer.sasl.jaas.config": bearer,
            "listener.name.iam.oauthbearer.sasl.server.callback.handler.class": "IamValidator",
            # Then a connection lasts no longer than its token, as on MSK.
            "listener.name.iam.oauthbearer.connections.max.reauth.ms": "3600000",
            # With Kafka's default validator, which takes unsigned JWTs.
            "listener.name.oidc.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.oidc.oauthbearer.sasl.jaas.config": bearer,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "num.network.threads": "1",
        }

    def _spawn(self, command, env=None):
        """Puts `IamValidator` on the class path."""
        if not (self.folder / "IamValidator.class").exists():
            source = Path(__file__).with_name("IamValidator.java")
            javac = ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath(POM)]
            subprocess.run([*javac, "-d", self.folder, source], check=True)
        at = command.index("-cp") + 1
        super()._spawn(
            [*command[:at], f"{command[at]}{os.pathsep}{self.folder}", *command[at + 1 :]], env
        )

    def tls(self, listener="TLS"):
        """This and the next two give a `kafka:` section."""
        return {
            "bootstrap.servers": self.addresses[listener],
            "security.protocol": LISTENERS[listener],
            "ssl.ca.location": self.ca_file,
        }

    def mutual_tls(self, user):
        password = uuid.uuid4().hex
        key, certificate = self._issue(user, password)
        identity = {"ssl.key.pem": key, "ssl.certificate.pem": certificate}
        return self.tls("MUTUAL") | identity | {"ssl.key.password": password}

    def scram(self, user, listener="SCRAM"):
        password = uuid.uuid4().hex
        how = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        admin = self._admin()
        change = UserScramCredentialUpsertion(user, how, password.encode())
        admin.alter_user_scram_credentials([change])[user].result()
        self.wait_until(lambda: not admin.describe_user_scram_credentials([user])[user].exception())
        login = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": user}
        return self.tls(listener) | login | {"sasl.password": password}

    def grant(self, user, acls, pattern="LITERAL"):
        """`acls` are triples such as `("Read", "Topic", "payments")`."""
        principal, admin = f"User:{user}", self._admin()
        acls = [
            AclBinding(RESOURCES[kind], name, pattern, principal, "*", _constant(op), "ALLOW")
            for op, kind, name in acls
        ]
        for answer in admin.create_acls(acls).values():
            answer.result()
        granted = AclBindingFilter("ANY", None, "ANY", principal, None, "ANY", "ANY")
        while not set(acls) <= set(admin.describe_acls(granted).result()):
            time.sleep(0.02)

    def revoke(self, user, operation, topic):
        acl = AclBindingFilter(
            "TOPIC", topic, "LITERAL", f"User:{user}", None, _constant(operation), "ANY"
        )
        admin = self._admin()
        assert admin.delete_acls([acl])[acl].result()
        self.wait_until(lambda: not admin.describe_acls(acl).result())

    def _admin(self):
        return AdminClient({"bootstrap.servers": self.bootstrap})

    def _issue(self, name, password=None):
        """A key in PKCS #8, which is what Java reads, and its certificate."""
        issued = self._authority.issue_cert("127.0.0.1", common_name=name)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        lock = serialization.NoEncryption()
        if password:
            lock = serialization.BestAvailableEncryption(password.encode())
        pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
        return pem.decode(), issued.cert_chain_pems[0].bytes().decode()


def _constant(operation):
    return operation.replace("Configs", "_Configs").upper()
