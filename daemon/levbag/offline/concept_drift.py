"""The sigmoid join of two sources of any kind. Each of their rows is used once, in its order."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Tombstone
from levbag.codecs.decoder import Decoder
from levbag.codecs.keys import names_the_key
from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.offline.readers.table import BadRow, look_ahead
from levbag.offline.records import Opened, Record, Records, amended, naming
from levbag.offline.rejections import Rejections
from levbag.offline.wrapping import key_for, wrapped
from levbag_core.encoding.values import FeatureType
from levbag_core.generators.names import JoinCall
from levbag_core.generators.stream import has_drifted

_TURNS_AT_ONCE = 4096
_ROWS_CHECKED = 1000

_Rows = Iterator[Record | BadRow]


def joined(
    name: str, before: Opened, after: Opened, call: JoinCall, config: InputConfig, seed: int
) -> Opened:
    """Features of one name and kind are shared. Classes are matched by name."""
    parts = before, after
    inputs = [part.records.input for part in parts]
    kinds, renamed = _merged_kinds(*inputs)
    is_closed = all(each.features for each in inputs)
    matching = amended(
        config,
        weight=config.weight or ("weight" if any(each.weight for each in inputs) else None),
        features=kinds if is_closed else None,
        types={} if is_closed else kinds,
    )
    notes: list[str] = []
    sides = _Side(before, "a", {}, matching, notes), _Side(after, "b", renamed, matching, notes)
    rows = _take_turns(sides[0].rows(), sides[1].rows(), _is_after(call, seed))

    def fraction_read() -> float | None:
        first, second = before.fraction_read(), after.fraction_read()
        return None if first is None or second is None else (first + second) / 2

    label = " or ".join(dict.fromkeys(filter(None, (part.records.label for part in parts))))
    return Opened(name, Records(rows, matching, label or None, ()), fraction_read, notes)


def _merged_kinds(
    before: InputConfig, after: InputConfig
) -> tuple[dict[str, FeatureType], dict[str, str]]:
    """All declared types, and new names for those of `after` whose type is another in `before`."""
    kinds, renamed = dict(before.declared), {}
    for name, kind in after.declared.items():
        own = name
        while kinds.get(own, kind) != kind or (own != name and own in after.declared):
            renamed[name] = own = f"{own}b"
        kinds[own] = kind
    return kinds, renamed


def _is_after(call: JoinCall, seed: int) -> Iterator[bool]:
    random = np.random.default_rng(seed)
    for start in count(0, _TURNS_AT_ONCE):
        positions = np.arange(start, start + _TURNS_AT_ONCE)
        yield from has_drifted(random, positions, call.position, call.width).tolist()


def _take_turns(before: _Rows, after: _Rows, turns: Iterator[bool]) -> _Rows:
    for is_after in turns:
        if (row := next(after if is_after else before, None)) is None:
            yield from before if is_after else after
            return
        yield row


class _Side:
    """One part's rows, read under its own `input:` config and written under the join's."""

    def __init__(
        self,
        part: Opened,
        mark: str,
        renamed: dict[str, str],
        config: InputConfig,
        notes: list[str],
    ) -> None:
        self._part, self._mark, self._renamed = part, mark, renamed
        self._config, self._notes = config, notes
        self._decode = Decoder(part.records.input).decode
        with naming(part.name):
            self._rows = _with_a_valid_row(part.records.rows)
        part.notes.extend(part.records.notes)
        self._pass_notes_on()

    def rows(self) -> _Rows:
        name = self._part.name
        with naming(name):
            for row in self._rows:
                self._pass_notes_on()
                if isinstance(row, BadRow):
                    yield BadRow(row.line, f"{name}: {row.problem}")
                    continue
                try:
                    yield self._record(row.line, self._decode(row.value, row.key))
                except Tombstone:
                    continue
                except BadEvent as error:
                    yield BadRow(row.line, f"{name}: {error.detail}")
        self._pass_notes_on()

    def _pass_notes_on(self) -> None:
        while self._part.notes:
            self._notes.append(f"{self._part.name}: {self._part.notes.pop(0)}")

    def _record(self, line: int, event: Event) -> Record:
        config, features = self._config, event.features
        if self._renamed:
            features = {self._renamed.get(name, name): value for name, value in features.items()}
        # Both parts may number their rows from 1, and late labels need ids to differ.
        event_id = f"{self._mark}:{line if event.id is None else event.id}"
        fields: dict[str, Any] = {"features": features, config.label: event.label}
        if config.id is not None and not names_the_key(config.id):
            fields = {config.id: event_id, **fields}
        if config.weight is not None:
            fields[config.weight] = event.weight
        return Record(line, key_for(event_id, config.id), wrapped(fields, config))


def _with_a_valid_row(rows: _Rows) -> _Rows:
    """A part that can't be read must not pass for one that has run out."""
    head, rows = look_ahead(
        rows, _ROWS_CHECKED, lambda row: len(row.value) if isinstance(row, Record) else 0
    )
    rejections = Rejections()
    for row in head:
        if isinstance(row, Record):
            return rows
        rejections.add(row)
    raise BadUsage(rejections.explain_no_valid_row())
