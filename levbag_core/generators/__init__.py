"""Synthetic streams with concept drift, named as in the leveraging bagging paper."""

from levbag_core.generators.names import is_generator, open_stream
from levbag_core.generators.sea import sea_cycle
from levbag_core.generators.stream import Stream

__all__ = ["Stream", "is_generator", "open_stream", "sea_cycle"]
