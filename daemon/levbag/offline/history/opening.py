"""Opens a source with all that the options and the config say of its times and aggregates."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from levbag.config.input import InputConfig
from levbag.config.late_labels import LateLabelsConfig
from levbag.config.schema import Sections
from levbag.errors import BadUsage
from levbag.offline.checks.stream import StreamChecks
from levbag.offline.history.label_columns import VAGUE_TIME_NAMES
from levbag.offline.opening import files_in, payments_named, with_payment_times
from levbag.offline.readers.files import STANDARD_INPUT
from levbag.offline.readers.hints import Hints
from levbag.offline.records import amended
from levbag.offline.roles import ColumnFlags, same_name, usual_label
from levbag.offline.source import Follow, Source, open_source
from levbag_core.aggregates.layout import Definition
from levbag_core.encoding.values import class_key
from levbag_core.features.input_rules import feature_name

_NAME_THE_TIME = "name the column that says when each event happened, with --time or input.time."


def has_times(input: InputConfig) -> bool:
    return input.time is not None or "time" in input.declared.values()


@dataclass(frozen=True)
class Reading:
    """How a command reads its sources. One with times is read to its end when it is opened."""

    sections: Sections
    flags: ColumnFlags
    hints: Hints
    labels: str | None = None  # the file that has them
    delay: int | None = None
    limit: int | None = None
    stored: tuple[Definition, ...] = ()  # a stored model's aggregates, in place of the config's

    @property
    def _definitions(self) -> tuple[Definition, ...]:
        return self.stored or self.sections.definitions

    @property
    def _late(self) -> LateLabelsConfig:
        return self.sections.late_labels or LateLabelsConfig()

    @property
    def time(self) -> str | None:
        return self.flags.time or self.sections.input.time

    @property
    def _label_time(self) -> str | None:
        return self.flags.label_time or self._late.time

    @property
    def has_label_times(self) -> bool:
        return self.labels is not None or self._label_time is not None

    def for_source(self, name: str) -> "Reading":
        """With the times that a generator has of its own."""
        if payments_named(name) is None:
            return self
        if self.delay is not None or self.labels is not None or self._late.inline:
            raise BadUsage(
                f"{name} has its own labels and their times: leave out --delay, --labels and "
                "late_labels.inline."
            )
        return replace(self, flags=with_payment_times(self.flags, self.sections.input))

    def open(
        self, name: str, seed: int, follow: Follow, keeps_records: bool = False
    ) -> AbstractContextManager[Source]:
        return self.for_source(name)._open(name, seed, follow, keeps_records)

    @contextmanager
    def _open(self, name: str, seed: int, follow: Follow, keeps_records: bool) -> Iterator[Source]:
        self._check(name)
        sections, is_apart = self.sections, self.labels is not None
        flags = replace(
            self.flags,
            label=self.flags.label or (self._late.label if is_apart else None),
            label_time=None if is_apart else self._label_time,
            aggregates=self._definitions,
            has_labels_apart=is_apart,
            has_inline_labels=self._late.inline,
        )
        with ExitStack() as stack:
            labels, input, withheld = None, sections.input, []
            if self.labels is not None:
                labels = stack.enter_context(self._open_labels(self.labels, flags))
                withheld = self._withheld(labels)
                input = amended(input, ignore=[*input.ignore, *withheld])
            source = stack.enter_context(
                open_source(name, input, flags, self.hints, limit=self.limit, seed=seed)
            )
            source.withheld += withheld
            if not has_times(source.input):
                yield self._with_checks(name, source)
                return
            # Only now, as it brings the wait for Numba.
            from levbag.offline.history.reading import History

            source.definitions = self._definitions
            source.aggregates_memory = sections.aggregates_memory
            history = History(source, labels, follow, keeps_records, self._late.keep == "last")
            stack.enter_context(closing(history))
            if history.timing and not (self.has_label_times or self._late.inline):
                when = f"{self.delay:,} events later" if self.delay else "with its event"
                history.notes.append(
                    f"the labels have no times, so each comes {when}. If they really come later, "
                    "the model learns too early: give --label-time or --labels"
                )
            yield self._with_checks(name, history)

    def _with_checks(self, name: str, source: Source) -> Source:
        if files_in(name):
            settled = {*self.sections.input.declared, feature_name(source.input.time or "")}
            # The join reports an inline label that repeats, and may take it for a correction.
            checks_ids = source.has_ids and not self._late.inline
            source.checks = StreamChecks(source.input, settled, checks_ids)
        return source

    def _open_labels(self, name: str, flags: ColumnFlags) -> AbstractContextManager[Source]:
        """Its columns are found by name, so it has a header unless --no-header says otherwise."""
        own = replace(
            flags,
            id=self._late.id or flags.id,
            label_time=self._label_time,
            is_labels_file=True,
            only_class=self._listed_class(),
        )
        input = self.sections.input.model_copy(update={"time": self.time})
        return open_source(
            name, input, own, replace(self.hints, header=self.hints.header is not False)
        )

    def _listed_class(self) -> str:
        """The class of a labels file that names none. Unlisted events have the default label."""
        names = filter(None, (self.sections.model.positive_class, "1", "0"))
        default = self._late.default_label
        return next(one for one in names if not default or class_key(one) != class_key(default))

    def _withheld(self, labels: Source) -> list[str]:
        """Columns of the labels file that would leak if the events' file had them too."""
        harmless = [*VAGUE_TIME_NAMES, feature_name(self.time or "")]
        names = filter(None, (labels.label, labels.label_time))
        return [name for name in names if not (same_name(name, harmless) or usual_label([name]))]

    def _check(self, name: str) -> None:
        if not self.time:
            if self._definitions:
                raise BadUsage(f"Aggregates go by event time: {_NAME_THE_TIME}")
            if self.has_label_times:
                raise BadUsage(f"The labels have times, so the events need them: {_NAME_THE_TIME}")
        if self.has_label_times and self.delay is not None:
            raise BadUsage(
                "--delay is for labels that have no times: leave out either that, or --labels, "
                "--label-time and late_labels.time."
            )
        if self.labels is not None and self._late.inline:
            raise BadUsage(
                "With late_labels.inline the labels are among the events: drop --labels."
            )
        if self.labels == name == STANDARD_INPUT:
            raise BadUsage("Standard input can be read only once: put the labels in a file.")
