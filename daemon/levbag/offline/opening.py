"""From the name of a source, be it a file, a generator or a join, to its records."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.concept_drift import joined
from levbag.offline.formats import open_parquet, read_text
from levbag.offline.readers.files import STANDARD_INPUT, open_file
from levbag.offline.readers.generated import GeneratedTable
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.payments import LABEL_TIME, TIME, PaymentsTable
from levbag.offline.records import SourceRows, naming
from levbag.offline.roles import ColumnFlags
from levbag.offline.table_records import table_records
from levbag_core.generators import Payments, Stream, is_generator, open_generator, open_stream
from levbag_core.generators.names import parse_join, part_seeds


def is_file(name: str) -> bool:
    """If not, a seed chooses the source's rows."""
    # `Path.exists` raises for a long name, and a nested join has one.
    return not is_generator(name) or os.path.exists(name)  # noqa: PTH110


def payments_named(name: str) -> Payments | None:
    """None if the source is anything but the payments generator."""
    with _as_bad_usage():
        generator = None if files_in(name) else open_generator(name)
    return generator if isinstance(generator, Payments) else None


def with_payment_times(flags: ColumnFlags, config: InputConfig) -> ColumnFlags:
    """The payments generator needs no flags for its times."""
    time = flags.time or config.time or TIME
    return replace(flags, time=time, label_time=flags.label_time or LABEL_TIME)


def shown(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name


def files_in(name: str) -> list[str]:
    """The files that a source reads."""
    if is_file(name):
        return [name]
    with _as_bad_usage():
        call = parse_join(name)
    return [] if call is None else files_in(call.before) + files_in(call.after)


@dataclass(frozen=True)
class Opener:
    """Opens a source and the parts of a join. Files stay open until `stack` closes."""

    config: InputConfig
    flags: ColumnFlags
    hints: Hints
    stack: ExitStack

    def open(self, name: str, seed: int) -> SourceRows:
        files = files_in(name)
        if files.count(STANDARD_INPUT) > 1:
            raise BadUsage(f"{name}: standard input can be read only once; save it to a file")
        if not files:
            with _as_bad_usage():
                generator = open_generator(name, seed)
            return open_generated(name, generator, self.config, self.flags)
        if is_file(name):
            return self._file(name)
        call = parse_join(name)
        assert call is not None
        if self.flags.time or self.config.time:
            raise BadUsage(f"{name}: a join has an order of its own, so it can't go by event time")
        names = call.before, call.after
        before, after = map(self._part, names, part_seeds(seed))
        return joined(before, after, list(map(shown, names)), call, self.config, seed)

    def _part(self, name: str, seed: int) -> SourceRows:
        """What the user says of columns concerns the files, which a generator has no part in."""
        if files_in(name):
            return self.open(name, seed)
        with _as_bad_usage():
            stream = open_stream(name, seed)
        return open_generated(name, stream, InputConfig(), ColumnFlags())

    def _file(self, name: str) -> SourceRows:
        with naming(shown(name)):
            file = self.stack.enter_context(open_file(name))
            if file.is_parquet:
                parquet = open_parquet(self.stack.enter_context(file.seekable()))
                rows = table_records(parquet.table(self.config.tags), self.flags, self.config)
                return replace(rows, fraction_read=parquet.fraction_read)
            rows = read_text(file, self.flags, self.config, self.hints)
            file.notes += rows.notes
            return replace(rows, notes=file.notes, fraction_read=file.fraction_read)


def open_generated(
    name: str, stream: Stream | Payments, config: InputConfig, flags: ColumnFlags
) -> SourceRows:
    generated = PaymentsTable(stream) if isinstance(stream, Payments) else GeneratedTable(stream)
    if isinstance(stream, Payments):
        flags = with_payment_times(flags, config)
    with naming(name):
        rows = table_records(generated.table(), flags, config)
    return replace(rows, fraction_read=generated.fraction_read)


@contextmanager
def _as_bad_usage() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadUsage(str(error)) from None
