"""Synthetic streams with concept drift: the leveraging bagging paper's, and card payments."""

from levbag_core.generators.names import is_generator, open_generator, open_stream
from levbag_core.generators.payments import Payments
from levbag_core.generators.sea import sea_cycle
from levbag_core.generators.stream import Stream

__all__ = ["Payments", "Stream", "is_generator", "open_generator", "open_stream", "sea_cycle"]
