"""A learner in the shadow: it meets what the champion meets, and its answers are only scored."""

import msgspec
import numpy as np

from levbag.batch.event import Event, Served
from levbag.batch.refusals import BadEvent
from levbag.config.schema import InputConfig
from levbag.events import stored
from levbag.events.learner import Learner
from levbag.models.comparison import Pairs
from levbag_core.archive import State


class Standing(msgspec.Struct):
    """Part of the snapshot format."""

    since: int  # tells it from earlier challengers of its name
    unlearned: int = 0  # labels that it had no room for


def entrant(learner: State, since: int) -> State:
    """The state of a challenger that starts from this learner."""
    return _whole(learner, Standing(since), Pairs(1))


def learner_of(challenger: State) -> State:
    return stored.part(challenger, "learner")


def with_learner(challenger: State, learner: State) -> State:
    """The challenger with another learner, and the same standing."""
    meta, arrays = stored.nested({"learner": learner})
    return State(challenger.meta | meta, arrays | {"pairs": challenger.arrays["pairs"]})


class Challenger:
    """It has an encoder of its own, so it can start at any time, and be promoted whole.

    It works on twins of the events, and refuses none: that is for the champion to do.
    """

    def __init__(self, name: str, state: State, input: InputConfig, window: int) -> None:
        lenient = input.model_copy(update={"wrong_type": "missing"})
        self.learner = Learner.restore(learner_of(state), lenient)
        self.standing = msgspec.convert(state.meta["standing"], Standing)
        self.pairs = Pairs(window, state.arrays["pairs"])
        self._key = f"{name}@{self.standing.since}"
        self._twins: dict[int, tuple[Event, Event]] = {}  # by id(event), until the flush
        self._to_pair: list[tuple[Event, Event]] = []

    def serve(self, event: Event) -> None:
        twin = Event(event.id, event.features, event.label, event.weight)
        self._twins[id(event)] = event, twin
        try:
            self.learner.serve(twin)
        except BadEvent:  # It lacks room, or takes no negative weight. Learn what a replay would.
            twin.label, twin.weight = None, 1.0
            self.learner.serve(twin)
            if event.label is not None:
                self.learn(event, age=0)
        else:
            if event.label is not None:
                self._to_pair.append((twin, event))

    def learn(self, event: Event, age: int) -> None:
        """`age` is how many labels the champion has learned since it served the event."""
        if pending := self._twins.get(id(event)):
            twin, has_answered = pending[1], True
            twin.label, twin.weight = event.label, event.weight
        else:
            assert event.served is not None
            own = (event.served.shadows or {}).get(self._key)
            has_answered = own is not None
            own = own or Served(None, {}, self.learner.learned - age)
            twin = Event(event.id, event.features, event.label, event.weight, own)
        try:
            self.learner.learn(twin, score=has_answered)
        except BadEvent:
            self.standing.unlearned += 1
        else:
            if has_answered:
                self._to_pair.append((twin, event))

    def flush(self) -> None:
        """Call it after the champion's. Our answers join its own, to be journaled with them."""
        self.learner.flush()
        for event, twin in self._twins.values():
            assert event.served is not None
            assert twin.served is not None
            if event.served.shadows is None:
                event.served.shadows = {}
            event.served.shadows[self._key] = twin.served
        self.pairs.add(
            [
                (twin.served, event.served, twin.label)
                for twin, event in self._to_pair
                if twin.served and event.served and twin.label is not None
            ]
        )
        self._twins, self._to_pair = {}, []

    def start_window(self, window: int) -> None:
        self.learner.start_window(window)
        self.pairs = Pairs(window)

    def export(self) -> State:
        return _whole(self.learner.export(), self.standing, self.pairs)


def _whole(learner: State, standing: Standing, pairs: Pairs) -> State:
    meta, arrays = stored.nested({"learner": learner})
    arrays["pairs"] = np.ascontiguousarray(pairs.held())
    return State(meta | {"standing": msgspec.to_builtins(standing)}, arrays)
