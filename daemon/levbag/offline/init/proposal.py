"""Puts the decisions about a history together, as one config."""

import re
from contextlib import closing
from dataclasses import replace

from levbag.offline.checks.columns import spelling_warnings
from levbag.offline.history.columns import LABEL_TIME_FIELD
from levbag.offline.init import labels
from levbag.offline.init.aggregates import KeySearch, possible_amounts, possible_keys
from levbag.offline.init.document import Entries, Item, Remark, Setting
from levbag.offline.init.event_log import EventLog
from levbag.offline.init.experts import experts_setting
from levbag.offline.init.integers import is_named_as_code
from levbag.offline.init.leaks import find_leaks
from levbag.offline.init.reading import GivenRoles
from levbag.offline.init.sample import SampledColumn
from levbag.offline.init.statistics import Floats
from levbag.offline.init.survey import Survey
from levbag.offline.init.text_columns import nested_tags
from levbag.offline.init.time_guesses import only_class_with
from levbag.offline.init.time_roles import TimeRoles
from levbag.offline.init.uses import Use, use_of
from levbag.offline.init.wording import listed, percent
from levbag.offline.readers.inference import TAKEN_FOR_CATEGORY
from levbag_core.encoding.connector_warnings import connector_flaw
from levbag_core.encoding.values import FeatureType, quoted

_MOST_VALUES_OF_A_KEY_FEATURE = 400
_WITHOUT_TIME = (
    "No column seems to hold the events' times. If there is one, run init again with --time. Then "
    "it can propose aggregates (features from earlier events, such as a customer's), and a "
    "backtest can learn each label at the time when it arrived."
)
_WITHOUT_LABEL_TIME = (
    "No column seems to say when each label became known, so a backtest learns it at once. If "
    "labels really arrive later, the backtest's figures will be too good: run init again with "
    "--label-time or --labels."
)


class Proposal:
    """The config for a history. `notes` are its guesses, and `warnings` what may be wrong."""

    def __init__(self, survey: Survey, given: GivenRoles) -> None:
        self._survey, self._given, self._sample = survey, given, survey.sample()
        self._times = TimeRoles(survey, self._sample, given)
        self.notes, self.warnings = list(self._times.notes), list(self._times.warnings)
        self._late_labels = list(self._times.late_labels)
        self._aggregates: Entries = [Remark(_WITHOUT_TIME)]
        self._has_default_label = False
        self._uses = self._first_uses()
        self._check_for_leaks()
        if self._times.event is not None:
            self._follow_the_events(self._times.event.name)
        elif not self._features("number", "category", "time") and not self._has_tokens:
            self.warnings.append("no column seems fit to learn from, so none is ignored")
            self._uses = {name: replace(use, is_ignored=False) for name, use in self._uses.items()}
        self._id = self._choose_id()
        self._check_classes()
        self.warnings += survey.weight_check.warnings()
        self.warnings += spelling_warnings(self._features("category"))
        self._check_for_connector_flaws()

    def document(self, name: str) -> Entries:
        """`name` is the model's, once it is made fit for a topic."""
        name = re.sub(r"[^A-Za-z0-9]+", "-", name)[:100].strip("-").lower() or "model"
        survey, given, sampled = self._survey, self._given, len(self._sample.classes)
        about = f"Made by levbag init from {survey.rows:,} rows of {survey.name}."
        if sampled < survey.rows:
            about += f" The figures for each column come from an even sample of {sampled:,} rows."
        topics: Entries = [Setting("events", [f"{name}-events"])]
        late_labels: Entries = [Remark(_WITHOUT_LABEL_TIME)] if self._times.event else []
        if self._late_labels:
            topics.append(Setting("labels", [f"{name}-labels"]))
            late_labels = [Setting("late_labels", self._late_labels)]
        of_label = f"{survey.labeled:,} rows have a label."
        roles: Entries = [self._id, Setting("label", given.label, of_label)]
        roles += [Setting("weight", given.weight)] if given.weight else []
        experts = experts_setting(survey, self._times, self._has_default_label)
        return [
            Remark(about),
            *(Remark(f"WARNING: {warning}.") for warning in self.warnings),
            Setting(
                "name", name, "Before you run the service, set your own name, broker and topics."
            ),
            Setting("kafka", [Setting("bootstrap.servers", "127.0.0.1:9092")]),
            Setting("topics", topics),
            Setting("input", [*roles, *self._times.input, *self._column_settings()]),
            *self._aggregates,
            *late_labels,
            *labels.model_and_metrics(survey, experts),
        ]

    def overrules(self, note: str) -> bool:
        """Whether it is a reader's note about a category, of a column that is none here."""
        names = [*self._times.columns, *(one.name for one in self._features("number"))]
        return note.startswith(tuple(f"column {quoted(n)} {TAKEN_FOR_CATEGORY}" for n in names))

    def _first_uses(self) -> dict[str, Use]:
        given, times, uses = self._given, self._times, {}
        taken = {LABEL_TIME_FIELD, times.event and times.event.name, *given.beside_features}
        # A table's own columns may have dots in their names, and are not nested.
        columns = (one for name, one in self._sample.columns.items() if name not in given.declared)
        for name, inner in nested_tags(columns).items():
            if name not in taken:
                uses[name] = Use(
                    "tags", "Lists of words, or maps of counts. Each tag is learned separately."
                )
                taken.update([name, *inner])
        for name in dict.fromkeys([*given.declared, *self._sample.columns]):
            if name in times.ignored:
                uses[name] = Use(None, times.ignored[name], is_ignored=True)
            elif name in taken or name not in self._sample.columns:
                continue
            elif name not in times.columns:
                is_text = given.declared.get(name) == "category"
                uses[name] = use_of(self._sample.columns[name], self._sample, is_text)
            else:
                reason = (
                    "A time. The model learns from its hour, its weekday and its distance from "
                    "the event's time."
                )
                uses[name] = Use("time", reason, has_stray_text=times.columns[name].has_stray_text)
        return uses

    @property
    def _has_tokens(self) -> bool:
        return any(use.kind in ("text", "tags") for use in self._uses.values())

    def _features(self, *kinds: FeatureType) -> list[SampledColumn]:
        uses, columns = self._uses.items(), self._sample.columns
        return [columns[name] for name, use in uses if use.kind in kinds and not use.is_ignored]

    def _amend(self, name: str, remark: str, is_ignored: bool) -> None:
        use = self._uses[name]
        self._uses[name] = replace(use, reason=f"{use.reason} {remark}", is_ignored=is_ignored)

    def _check_for_leaks(self) -> None:
        measures: dict[str, Floats | None] = {one.name: None for one in self._features("category")}
        measures |= {one.name: one.numbers for one in self._features("number")}
        now = self._times.event.times if self._times.event else 0
        measures |= {
            t.name: now - self._times.columns[t.name].times for t in self._features("time")
        }
        for name, leak in find_leaks(self._sample, measures).items():
            self._amend(
                name, "It seems to leak the label: see the warning at the top.", leak.is_certain
            )
            cure = "Unless it is known before the label, add it to input.ignore"
            if leak.is_certain:
                cure = "It is ignored; if it is known before the label, take it out of input.ignore"
            self.warnings.append(f"{quoted(name)} seems to leak the label: {leak.reason}. {cure}")

    def _follow_the_events(self, time: str) -> None:
        times, sample = self._times, self._sample
        keys = possible_keys(self._features("category"))
        amounts = possible_amounts(self._features("number"), sample)
        names = time, times.label.name if times.label else None
        with closing(EventLog(self._survey, names, times.day_first, keys, amounts)) as log:
            if lacking := self._survey.rows - log.rows:
                self.warnings.append(
                    f"a backtest leaves out the rows with no valid time in {quoted(time)}: "
                    f"{lacking:,}"
                )
            search = KeySearch(log, sample, times.length, self._settle_the_wait(log))
            search.run(keys)
        self._aggregates = search.settings()
        fates = dict.fromkeys(search.rejected, "and it is not useful as a key for aggregates")
        fates |= {
            field: "so it is used only as a key for aggregates"
            for one in search.chosen
            for field in one.by
        }
        for field, fate in fates.items():
            if len(sample.columns[field].values) > _MOST_VALUES_OF_A_KEY_FEATURE:
                self._amend(field, f"That is too many for a feature, {fate}.", is_ignored=True)

    def _settle_the_wait(self, log: EventLog) -> float:
        """Returns how long an event waits for a default label."""
        survey, times, wait = self._survey, self._times, 0.0
        if times.label is not None and log.delayed:
            wait, setting = labels.max_wait(log, times.length)
            self._late_labels.append(setting)
        elif survey.has_only_one_class:
            wait, setting = labels.guessed_wait(times.length)
            self._late_labels.append(setting)
        if survey.has_only_one_class:
            default = labels.default_label(survey, 1, "Only one class has labels")
        elif times.label and (only := only_class_with(times.label, self._sample)) is not None:
            default = labels.default_label(survey, 1 - only, "Only one class has label times")
        else:
            return wait
        self._late_labels.append(default)
        self._has_default_label = True
        self.notes.append(
            f"an event that gets no label is taken for the class {quoted(str(default.value))}; "
            "if not, change late_labels.default_label"
        )
        if wait > times.length / 2:
            self.warnings.append(
                "with a default label an event is learned when its wait ends, and most waits last "
                "beyond this history: give a longer one, or lower late_labels.max_wait"
            )
        return wait

    def _choose_id(self) -> Setting | Remark:
        if self._given.id is not None:
            if (repeats := self._sample.repeated_ids) >= 0.01:
                self.warnings.append(
                    f"{percent(repeats)} of the rows repeat an id, and a late label joins only the "
                    "first. Name another column with --id, or set late_labels.inline if each event "
                    "comes again with its label"
                )
            return Setting("id", self._given.id)
        names = [name for name, use in self._uses.items() if use.could_be_id and use.is_ignored]
        if not names:
            return Remark(
                "No column identifies a row. For late labels, each event needs a field named 'id'."
            )
        name = max(names, key=is_named_as_code)
        del self._uses[name]
        return Setting(
            "id",
            name,
            "A guess, as this column is different in each row. To choose another, give --id.",
        )

    def _check_classes(self) -> None:
        survey = self._survey
        self.warnings += survey.label_check.spelling_warnings()
        if self._times.event is None:  # Otherwise the rows are replayed in another order.
            self.warnings += survey.label_check.order_warnings()
        if len(survey.classes.names) == 1 and not (survey.has_only_one_class and self._times.event):
            self.warnings.append(
                f"every label is {quoted(survey.classes.names[0])}, and a model needs two classes. "
                "If the label is in another column, give --label. If no label means the other "
                "class, write that in, or give --time"
            )

    def _check_for_connector_flaws(self) -> None:
        """Ignored columns too, as decimals in Base64 rarely repeat."""
        for name, use in self._uses.items():
            if use.kind != "category":
                continue
            if flaw := connector_flaw(name, self._sample.columns[name].words):
                self.warnings.append(f"{quoted(name)} {flaw}")

    def _column_settings(self) -> Entries:
        used = {name: use for name, use in self._uses.items() if not use.is_ignored}
        types: Entries = [Setting(n, use.kind, use.reason) for n, use in used.items() if use.kind]
        ignore: Entries = [Item(name, "You gave it with --ignore.") for name in self._given.ignored]
        ignore += [Item(name, use.reason) for name, use in self._uses.items() if use.is_ignored]
        settings: Entries = [Setting("types", types)] if types else []
        settings += [Setting("ignore", ignore)] if ignore else []
        if strays := [name for name, use in used.items() if use.has_stray_text]:
            reason = (
                f"Stray text in {listed(strays)} counts as missing, so its event is not rejected."
            )
            settings.append(Setting("wrong_type", "missing", reason))
        return settings
