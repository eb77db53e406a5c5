"""Keeps secrets out of text that others wrote, such as a library's error message."""

from collections.abc import Iterable


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in filter(None, secrets):
        text = text.replace(secret, "[redacted]")
    return text
