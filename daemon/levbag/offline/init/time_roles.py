"""Settles a history's times: the order of day and month, the event's time and the label's."""

import numpy as np

from levbag.errors import BadUsage
from levbag.offline.history.day_order import DayOrder
from levbag.offline.init import time_columns, time_guesses
from levbag.offline.init.document import Entries, Setting
from levbag.offline.init.reading import GivenRoles
from levbag.offline.init.sample import Sample
from levbag.offline.init.survey import Survey
from levbag.offline.init.time_columns import TimeColumn
from levbag.offline.init.wording import duration
from levbag.offline.roles import no_such_column
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import quoted
from levbag_core.features.times import DAY, BadTime, parse_time


class TimeRoles:
    """What the flags say of the times, and a guess where they are silent."""

    def __init__(self, survey: Survey, sample: Sample, given: GivenRoles) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.input: Entries = []  # for that section of the config
        self.late_labels: Entries = []
        self.ignored: dict[str, str] = {}  # each with the reason
        self._survey, self._sample, self._given = survey, sample, given

        named = {"--time": given.time, "--label-time": given.label_time}
        for flag, name in named.items():
            if name is not None and name not in sample.columns:
                raise no_such_column(name, list(sample.columns), flag)
        found = [
            column
            for name, column in sample.columns.items()
            if name in named.values() or time_columns.holds_times(column)
        ]
        self.day_first = self._find_day_order([one.name for one in found if one.words])
        self.columns = {one.name: time_columns.read_column(one, self.day_first) for one in found}
        self.event = self._choose_event_time()
        self.label = self._choose_label_time()
        self._ignore_what_happens_later()
        self.warnings += [
            f"{quoted(name)} seems to hold a spreadsheet's day numbers, which are not read as "
            "times: format it as dates, and run init again"
            for name, column in sample.columns.items()
            if time_columns.holds_day_numbers(column)
        ]

    @property
    def length(self) -> float:
        """From the first event to the last, apart from a few that are far off."""
        assert self.event is not None
        times = self.event.times[self.event.is_present]
        early, late = np.quantile(times, (0.01, 0.99))
        return float(np.ptp(times[np.abs(times - (early + late) / 2) <= late - early + DAY]))

    def _find_day_order(self, fields: list[str]) -> bool | None:
        order, proofs = DayOrder(fields, None), list[str]()
        for batch in self._survey.spool if fields else ():
            order.add(batch.features)
        apart = file.day_first if (file := self._given.labels_file) else None
        try:
            day_first = order.settle(proofs)
        except BadUsage:
            day_first = apart
            if day_first is None:
                day_first = time_columns.guess_day_first([self._sample.columns[f] for f in fields])
                doubt = (
                    "the dates don't settle whether the day or the month is first, and "
                    f"{'the day' if day_first else 'the month'} is a guess: check input.day_first"
                )
                self.warnings.append(doubt)
                proofs.append(doubt)
        if (day_first := apart if day_first is None else day_first) is not None:
            proof = (
                proofs[0]
                if proofs
                else "the labels' dates show whether the day or the month is first"
            )
            self.input.append(Setting("day_first", day_first, f"{proof[0].upper()}{proof[1:]}."))
        return day_first

    def _choose_event_time(self) -> TimeColumn | None:
        given = self._given
        if given.time is not None:
            self.event, reason = self._checked(given.time, "--time"), "You gave it with --time."
        else:
            others = [one for one in self.columns.values() if one.name != given.label_time]
            if (found := time_guesses.choose_event_time(others, given.label)) is None:
                if given.label_time is not None:
                    raise BadUsage(
                        "The labels have times, so the events need them, and no column seems to "
                        "hold those: name it with --time."
                    )
                return None
            self.event, reason = (
                found[0],
                f"A guess, as {found[1]}. To choose another, give --time.",
            )
            name = quoted(self.event.name)
            self.notes.append(f"the events' time is taken to be {name}; if not, give --time")
        reason = f"When each event happened. {reason} The history covers {duration(self.length)}."
        self.input.insert(0, Setting("time", self.event.name, reason))
        return self.event

    def _choose_label_time(self) -> TimeColumn | None:
        given = self._given
        if self.event is None:
            return None
        if given.label_time is None:
            return self._guess_label_time(self.event)
        if (file := given.labels_file) is not None:
            self.late_labels.append(
                Setting(
                    "time",
                    file.time,
                    f"When each label arrived, as the column is named in {file.name}.",
                )
            )
            if file.id != given.id:
                self.late_labels.append(Setting("id", file.id))
            return self.columns[given.label_time]
        self._take_as_label_time(given.label_time, "You gave it with --label-time.")
        return self._checked(given.label_time, "--label-time")

    def _guess_label_time(self, event: TimeColumn) -> TimeColumn | None:
        others = [one for one in self.columns.values() if one is not event]
        found = time_guesses.choose_label_time(others, event, self._sample, self._given.label)
        if found is None:
            return None
        name = found.column.name
        reason = f"A guess, as {found.reason}. To choose another, give --label-time."
        self._take_as_label_time(name, reason)
        self.notes.append(
            f"the labels' time is taken to be {quoted(name)}; if not, give --label-time"
        )
        for rival in found.rivals:
            doubt = "could also be the labels' time"
            self.ignored[rival.name] = (
                f"It {doubt}. If it is known when the event happens, move it to types as a time."
            )
            self.warnings.append(
                f"{quoted(rival.name)} {doubt}, so it is ignored; --label-time settles that"
            )
        return found.column

    def _take_as_label_time(self, name: str, reason: str) -> None:
        self.late_labels.append(Setting("time", name, f"When each label arrived. {reason}"))
        if self.event and name != self.event.name:
            self.ignored[name] = (
                "The label's time, which is not yet known when an event is predicted."
            )

    def _ignore_what_happens_later(self) -> None:
        for name, column in self.columns.items():
            is_open = column is not self.label and name not in self.ignored
            if is_open and self.event and time_guesses.happens_later(column, self.event):
                self.ignored[name] = (
                    "A time after the event's, so it is probably not known when predicting."
                )
                self.warnings.append(
                    f"{quoted(name)} is a time after the event's, so it is ignored. If it is known "
                    "with the event, move it to input.types as a time"
                )

    def _checked(self, name: str, flag: str) -> TimeColumn:
        order = DayOrder([name], day_first=False)
        order.add(Table.from_columns({name: self._sample.columns[name].numbers}))
        order.settle([])  # It refuses a spreadsheet's day numbers.
        if not self.columns[name].is_present.any():
            values = self._sample.columns[name].values
            try:
                parse_time(values[0] if values else "", self.day_first)
            except BadTime as error:
                raise BadUsage(f"{flag} names {quoted(name)}, whose value {error}.") from None
            raise BadUsage(f"{flag} names {quoted(name)}, which is empty.")
        return self.columns[name]
