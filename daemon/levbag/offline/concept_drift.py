"""The sigmoid join of two sources of any kind. Each of their rows is used once, in its order."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from levbag.batch.event import Event
from levbag.batch.events import EventBatch, objects
from levbag.batch.refusals import Tombstone
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.decoding import RecordChunk
from levbag.offline.event_chunks import EventChunk, FieldValues
from levbag.offline.readers.cells import CodedCells, coded
from levbag.offline.readers.table import BadRow, chunk_rows
from levbag.offline.records import SourceRows, amended, in_chunks, naming
from levbag.offline.rejections import Rejections
from levbag_core.encoding.table import Rows, Table
from levbag_core.encoding.values import FeatureType
from levbag_core.generators.names import JoinCall
from levbag_core.generators.stream import has_drifted

_TURNS_AT_ONCE = 4096
_ROWS_CHECKED = 1000

_Turns = NDArray[np.bool_]  # for each row, whether it is taken from the second part


def joined(
    before: SourceRows,
    after: SourceRows,
    names: list[str],
    call: JoinCall,
    config: InputConfig,
    seed: int,
) -> SourceRows:
    """Features of one name and kind are shared. Classes are matched by name."""
    inputs = before.input, after.input
    kinds, renamed = _merged_kinds(*inputs)
    is_closed = all(each.features for each in inputs)
    matching = amended(
        config,
        weight=config.weight or ("weight" if any(each.weight for each in inputs) else None),
        features=kinds if is_closed else None,
        types={} if is_closed else kinds,
    )
    notes: list[str] = []
    sides = _Side(before, names[0], "a", {}, notes), _Side(after, names[1], "b", renamed, notes)
    rows = _take_turns(*sides, _draws(call, seed), matching)

    def fraction_read() -> float | None:
        first, second = before.fraction_read(), after.fraction_read()
        return None if first is None or second is None else (first + second) / 2

    label = " or ".join(dict.fromkeys(filter(None, (before.label, after.label))))
    has_ids = before.has_ids or after.has_ids
    return SourceRows(rows, matching, label or None, notes, fraction_read, has_ids=has_ids)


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


def _draws(call: JoinCall, seed: int) -> Iterator[_Turns]:
    random = np.random.default_rng(seed)
    for start in count(0, _TURNS_AT_ONCE):
        positions = np.arange(start, start + _TURNS_AT_ONCE)
        yield has_drifted(random, positions, call.position, call.width)


class _Side:
    """One part's rows, decoded under its own `input:` config, and named as the join names them."""

    def __init__(
        self, part: SourceRows, name: str, mark: str, renamed: dict[str, str], notes: list[str]
    ) -> None:
        self._part, self._mark, self._renamed, self._notes = part, mark, renamed, notes
        self._name = name
        with naming(name):
            self._chunks = _with_a_valid_row(in_chunks(part.rows))
        self._pass_notes_on()
        self._runs = self._read()
        self._run = EventBatch.from_events([], [])
        self._problem: str | None = None

    def peek(self) -> tuple[EventBatch, str | None]:
        """The next good rows, or a blank row and its problem. No row once the part has run out."""
        if not len(self._run):
            self._run, self._problem = next(self._runs, (self._run, None))
        return self._run, self._problem

    def take(self, count: int) -> EventBatch:
        taken, self._run = self._run.take(slice(count)), self._run.take(slice(count, None))
        return taken

    def _read(self) -> Iterator[tuple[EventBatch, str | None]]:
        name, decoder = self._name, Decoder(self._part.input)
        with naming(name):
            for chunk in self._chunks:
                self._pass_notes_on()
                # Positions stand in for lines, which are not in order if the part is a join.
                problems, runs = dict(chunk.problems), list[EventBatch]()
                for batch in replace(chunk, lines=np.arange(len(chunk.lines))).batches(decoder):
                    refusals = batch.refusals
                    problems |= {at: e.detail for at, e in refusals if not isinstance(e, Tombstone)}
                    gaps = np.flatnonzero(np.diff(batch.sources) > 1) + 1
                    runs += map(batch.take, np.split(np.arange(len(batch)), gaps))
                runs += [EventBatch.from_events([Event(None, {})], [at]) for at in problems]
                for run in sorted(filter(len, runs), key=lambda run: run.sources[0]):
                    problem = problems.get(int(run.sources[0]))
                    yield self._named(run, chunk.lines), problem and f"{name}: {problem}"
        self._pass_notes_on()

    def _named(self, run: EventBatch, lines: NDArray[np.int64]) -> EventBatch:
        lines, table = lines[run.sources], run.features
        # Both parts may number their rows from 1, and late labels need ids to differ.
        own = zip(run.ids.tolist(), lines.tolist(), strict=True)
        ids = [f"{self._mark}:{line if each is None else each}" for each, line in own]
        number_names, text_names = (
            tuple(self._renamed.get(name, name) for name in names)
            for names in (table.number_names, table.text_names)
        )
        table = replace(table, number_names=number_names, text_names=text_names)
        return replace(run, ids=objects(ids), features=table, sources=lines)

    def _pass_notes_on(self) -> None:
        while self._part.notes:
            self._notes.append(f"{self._name}: {self._part.notes.pop(0)}")


def _take_turns(
    before: _Side, after: _Side, draws: Iterator[_Turns], config: InputConfig
) -> Iterator[EventChunk]:
    """Each chunk ends where a part's run of rows does."""
    sides, turns = (before, after), next(draws)
    while True:
        (first, first_problem), (second, second_problem) = before.peek(), after.peek()
        if not (len(first) and len(second)):
            turns = np.full(len(first) + len(second), len(second) > 0)
            if not len(turns):
                return
        elif not len(turns):
            turns = next(draws)
        fits = (np.cumsum(~turns) <= len(first)) & (np.cumsum(turns) <= len(second))
        width = sum(
            t.numbers.shape[1] + t.codes.shape[1] for t in (first.features, second.features)
        )
        now, turns = np.split(turns, [min(int(fits.sum()), chunk_rows(width))])
        places = np.flatnonzero(~now), np.flatnonzero(now)
        problems = {
            int(own[0]): problem
            for own, problem in zip(places, (first_problem, second_problem), strict=True)
            if problem and len(own)
        }
        runs = [side.take(len(own)) for side, own in zip(sides, places, strict=True) if len(own)]
        order = np.argsort(np.concatenate(places))
        yield _chunk(runs, order, dict(sorted(problems.items())), config)


def _chunk(
    runs: list[EventBatch], order: Rows, problems: dict[int, str], config: InputConfig
) -> EventChunk:
    lines, ids, labels, weights = (
        np.concatenate([getattr(run, column) for run in runs])[order]
        for column in ("sources", "ids", "labels", "weights")
    )
    table = Table.concatenate([run.features for run in runs]).take(order)
    numbers = dict(zip(table.number_names, table.numbers.T, strict=True))
    texts = {}
    for name, column in zip(table.text_names, table.codes.T, strict=True):
        used, codes = np.unique(column, return_inverse=True)
        texts[name] = CodedCells(table.texts[used].tolist(), codes)
    features = {name: FieldValues(numbers.get(name), texts.get(name)) for name in numbers | texts}
    label, weight = coded(labels.tolist()), FieldValues(weights)
    return EventChunk(
        config, lines, problems, ids.tolist(), features, label, weight, is_sparse=True
    )


def _with_a_valid_row(
    chunks: Iterator[EventChunk | RecordChunk],
) -> Iterator[EventChunk | RecordChunk]:
    """A part that can't be read must not pass for one that has run out."""
    head, rejections = [], Rejections()
    for chunk in chunks:
        head.append(chunk)
        if len(chunk.problems) < len(chunk.lines):
            return chain(head, chunks)
        for line, problem in zip(chunk.lines.tolist(), chunk.problems.values(), strict=True):
            rejections.add(BadRow(line, problem))
        if rejections.count >= _ROWS_CHECKED:
            break
    raise BadUsage(rejections.explain_no_valid_row())
