"""What the `analysis` extra brings, and what is said without it."""

from importlib import import_module

from levbag.errors import BadUsage


def require_analysis(needed_by: str, *modules: str) -> None:
    """Fail now, and not after the work."""
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise BadUsage(
            f'{needed_by} needs an extra. In a clone of levbag: pip install ".[analysis]" ({error})'
        ) from error
