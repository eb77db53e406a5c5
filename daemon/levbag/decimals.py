"""Decimals as Avro, Protobuf and Connect carry them: an integer's bytes, and a power of ten."""

_LONGEST = 128  # bytes; longer ones are past a float's range, and slow to convert


def decimal(unscaled: bytes, scale: int) -> int | float | None:
    """A whole one stays exact, as it may be an id."""
    if len(unscaled) > _LONGEST:
        return None
    digits = int.from_bytes(unscaled, signed=True)
    return digits if scale == 0 and digits.bit_length() < 64 else float(f"{digits}e{-scale}")
