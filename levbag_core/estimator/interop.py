"""Gives scikit-learn and River the types that they test for, without depending on either.

Each takes a second to import. A program that tests for a library's type has already imported it.
"""

import sys
from functools import cache
from typing import Any


class NotFitted(ValueError, AttributeError):
    """Nothing has been learned yet. Its bases are those of scikit-learn's NotFittedError."""

    def __reduce__(self) -> tuple[Any, ...]:
        return not_fitted, self.args


def not_fitted(message: str) -> NotFitted:
    """It is also scikit-learn's NotFittedError, in a program that has that."""
    exceptions = sys.modules.get("sklearn.exceptions")
    return (_also(exceptions.NotFittedError) if exceptions else NotFitted)(message)


@cache
def _also(other: type[Exception]) -> type[NotFitted]:
    return type(NotFitted.__name__, (NotFitted, other), {})


def conversion_warning() -> type[Warning]:
    return getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)


def river_classifier() -> object:
    """Any classifier of River's. Raises `AttributeError` in a program that has no River."""
    if "river" not in sys.modules:
        raise AttributeError("only River asks for this")
    from river.dummy import PriorClassifier

    return PriorClassifier()
