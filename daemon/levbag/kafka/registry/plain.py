"""The values that Avro and Protobuf have, and JSON lacks."""

from base64 import b64encode
from math import isfinite
from typing import Any


def plain(value: Any) -> Any:
    """NaN and the infinities become None, and bytes Base64. All else stays as it is."""
    if type(value) is float:
        return value if isfinite(value) else None
    return b64encode(value).decode() if type(value) is bytes else value
