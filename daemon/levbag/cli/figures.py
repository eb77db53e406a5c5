"""Numbers as people read them. A figure that is undefined is a dash."""

_UNDEFINED = "-"


def percent(ratio: float | None) -> str:
    return _UNDEFINED if ratio is None else f"{ratio:.2%}"


def decimal(value: float | None) -> str:
    return _UNDEFINED if value is None else f"{value:.4f}"


def events(count: int) -> str:
    return "1 event" if count == 1 else f"{count:,} events"


def size(nbytes: int) -> str:
    return f"{nbytes / 2**10:,.0f} KiB" if nbytes < 2**20 else f"{nbytes / 2**20:,.1f} MiB"


def metric(name: str, value: float | None) -> str:
    return percent(value) if name == "accuracy" else decimal(value)
