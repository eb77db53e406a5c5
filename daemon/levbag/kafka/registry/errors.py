"""The ways in which a record, and not the registry, can be at fault."""

from typing import Literal

Code = Literal["wrong_format", "unknown_schema", "bad_schema", "undecodable", "too_large"]


class UnreadableRecord(Exception):
    """A record to refuse. `code` is its dead letter's reason; `detail` has none of its values."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
