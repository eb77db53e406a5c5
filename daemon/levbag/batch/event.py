"""An event, what was served for it, and the ways in which it can be refused."""

import msgspec

from levbag_core.encoding.values import Value


class Effect(msgspec.Struct, gc=False):
    """How much less probable the predicted class would be if this feature were missing."""

    feature: str
    effect: float


class Served(msgspec.Struct, array_like=True, gc=False):
    """A prediction as it was published. Part of the journal's format."""

    prediction: str | None
    probabilities: dict[str, float]
    learned: int  # labels learned before it
    shadows: "dict[str, Served] | None" = None  # what the challengers would have served
    reasons: list[Effect] | None = None  # dropped once published, so never journaled
    earlier: int = 0  # as `Learner.earlier` of the model that gave it


class Event(msgspec.Struct, array_like=True, gc=False):
    """An event's own values, named and not yet encoded. Part of the journal's format."""

    id: str | int | None
    features: dict[str, Value]
    label: str | None = None
    weight: float = 1.0
    served: Served | None = None
