"""Logs in to Amazon MSK with IAM: SASL/OAUTHBEARER, with tokens from AWS's signer."""

import logging
import os
import threading
import time
from collections.abc import Mapping

from levbag.config.redaction import redact
from levbag.config.storage import storage_secrets
from levbag.errors import BadUsage, Failure, TryLater

_log = logging.getLogger(__name__)
_SHARED_FOR = 0.1  # of a token's life, so that a burst of new clients asks AWS for credentials once
_IMPLIED = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
_AGREEING = {
    "security.protocol": ("SASL_SSL", "SASL_PLAINTEXT"),
    "sasl.mechanism": ("OAUTHBEARER",),
    "sasl.mechanisms": ("OAUTHBEARER",),
    "sasl.username": (),
    "sasl.password": (),
    "sasl.oauthbearer.method": ("DEFAULT",),
    "enable.sasl.oauthbearer.unsecure.jwt": ("FALSE",),
}


def with_iam(properties: Mapping[str, str]) -> dict[str, str]:
    """Adds what IAM implies. Raises `BadUsage` for properties of another way to log in."""
    contrary = [
        name
        for name, agreeing in _AGREEING.items()
        if name in properties and properties[name].upper() not in agreeing
    ]
    if contrary:
        raise BadUsage(
            "kafka_auth.aws_msk_iam logs in with SASL_SSL and OAUTHBEARER, and sets both itself: "
            f"remove {', '.join(contrary)} from the kafka section."
        )
    return _IMPLIED | dict(properties)


class IamTokens:
    """A process's tokens. librdkafka asks for the next on a thread of its own, without a poll."""

    def __init__(self, region: str) -> None:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        except ImportError as error:
            raise BadUsage(
                "kafka_auth.aws_msk_iam needs the extra levbag[aws]. "
                f'In a clone of levbag: pip install ".[aws]" ({error})'
            ) from error
        # MSK drops a connection whose principal changes, and by default each STS session has a
        # name of its own.
        os.environ.setdefault("AWS_ROLE_SESSION_NAME", "levbag")
        self._signer = MSKAuthTokenProvider
        self._region = region
        self._lock = threading.Lock()
        self._token: tuple[str, float] | None = None
        self._renew_at = 0.0

    def current(self) -> tuple[str, float]:
        """A token, and its expiry in seconds since 1970."""
        with self._lock:
            if self._token is None or time.time() >= self._renew_at:
                self._token = self._sign()
                self._renew_at = time.time() + _SHARED_FOR * (self._token[1] - time.time())
            return self._token

    def refresh(self, _config: str | None) -> tuple[str, float]:
        """The client's `oauth_cb`. It drops our exception's text, and asks again in 10 seconds."""
        try:
            return self.current()
        except Failure as failure:
            _log.warning(str(failure))
            raise

    def _sign(self) -> tuple[str, float]:
        try:
            token, expiry_ms = self._signer.generate_auth_token(self._region)
        except AttributeError:  # The signer doesn't check that it has found any credentials.
            cause = "no AWS credentials were found"
        except Exception as error:  # of a profile, a file, a helper program, STS or HTTP
            said = redact(f"{type(error).__name__}: {error}", storage_secrets({}))
            cause = " ".join(said.split()).rstrip(".")
        else:
            return token, expiry_ms / 1000
        # Credentials that have worked are likely to come back.
        raise (Failure if self._token is None else TryLater)(
            f"Cannot sign a token for Amazon MSK: {cause}. Give the process an IAM role, or set "
            "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
