"""Online classifiers over arrays: Hoeffding trees and leveraging bagging, compiled by Numba."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from levbag_core.classifier import Classifier

__all__ = ["Classifier"]


def __getattr__(name: str) -> object:
    # Importing Numba takes most of a second, which `levbag --help` must not pay.
    if name == "Classifier":
        from levbag_core.classifier import Classifier

        return Classifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
