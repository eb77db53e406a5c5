"""Decimals as Avro, Protobuf and Connect carry them: an integer's bytes, and a power of ten."""

from base64 import b64decode
from typing import Any

from levbag_core.encoding.connector_warnings import UNAVAILABLE

# Kafka Connect's names for the types.
CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_UNAVAILABLE = UNAVAILABLE.encode()
_LONGEST = 128  # bytes; longer ones are past a float's range, and slow to convert


def decimal(unscaled: bytes, scale: int) -> int | float | None:
    """A whole one stays exact, as it may be an id."""
    if len(unscaled) > _LONGEST or unscaled == _UNAVAILABLE:
        return None
    digits = int.from_bytes(unscaled, signed=True)
    return digits if scale == 0 and digits.bit_length() < 64 else float(f"{digits}e{-scale}")


def base64_decimal(unscaled: Any, scale: Any) -> int | float | None:
    """As JSON carries one. Raises `ValueError` if these are not Base64 and a whole number."""
    try:
        return decimal(b64decode(unscaled, validate=True), int(scale))
    except (TypeError, OverflowError) as error:
        raise ValueError("not a decimal") from error
