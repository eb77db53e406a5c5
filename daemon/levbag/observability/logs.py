"""Structured logs on standard error: one line per entry, whatever text is in it."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from levbag.config.observability import LogConfig
from levbag.config.redaction import redact

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure(config: LogConfig, model: str, secrets: Iterable[str]) -> None:
    as_text = config.format == "text" or (config.format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(model, as_text, secrets))
    logger = logging.getLogger("levbag")
    logger.handlers = [handler]
    logger.setLevel(config.level.upper())
    logger.propagate = False


class _Formatter(logging.Formatter):
    """Writes an entry as one line of JSON or of text, with its secrets redacted."""

    def __init__(self, model: str, as_text: bool, secrets: Iterable[str]) -> None:
        super().__init__()
        self._model = model
        self._as_text = as_text
        self._secrets = list(secrets)

    def format(self, record: logging.LogRecord) -> str:
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        for key, value in fields.items():
            if isinstance(value, str):
                fields[key] = redact(value, self._secrets)
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), redact(record.getMessage(), self._secrets)
        if not self._as_text:
            entry = {"time": when, "level": level, "model": self._model, "message": message}
            return json.dumps(entry | fields, default=str)
        message = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
        pairs = "".join(f" {key}={json.dumps(value, default=str)}" for key, value in fields.items())
        return f"{when[11:23]} {level:<7} {message}{pairs}"


class Throttle:
    """Lets each kind of entry through once in a while, so that a flood leaves the log readable."""

    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._clock = clock
        self._quiet_until: dict[str, float] = {}

    def allows(self, kind: str) -> bool:
        now = self._clock()
        if now < self._quiet_until.get(kind, now):
            return False
        self._quiet_until[kind] = now + self._seconds
        return True
