"""What `levbag tune` prints: a config with its evidence in comments, or one JSON object."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from levbag.cli import figures
from levbag.cli.progress import printable, say, say_rejections
from levbag.offline.tuning.runs import STRETCHES, FullResult
from levbag.offline.tuning.search import Attempt, Search
from levbag_core.settings import Settings

# A coin is ahead in nine of ten stretches about once in a hundred tries, and in eight once in 18.
_CLEAR_MARGIN = 6
_VARIABLE = re.compile(r"\$\{[A-Za-z_]\w*\}")


def say_start(search: Search, searched: Sequence[str]) -> None:
    say(f"Searching {', '.join(searched)}. Ctrl-C takes the best so far.")
    say(f"Untuned: {search.metric} {_shown(search, search.baseline.figures)}")


def say_trial(search: Search, attempt: Attempt, trials: int) -> None:
    best = ", the best so far" if attempt is search.best else ""
    say(f"Trial {len(search.attempts)} of {trials}: {_shown(search, attempt.figures)}{best}")


def say_problems(search: Search) -> None:
    if search.judged is not None:
        for warning in search.judged[1].warnings:
            say(f"Warning: {warning}.")
        say_rejections(search.judged[1].source)


def summary(search: Search, searched: Sequence[str], trials: int) -> dict[str, object]:
    untuned, tuned = search.judged or (None, None)
    stretches = None
    if search.judged is not None:
        _, ahead, behind = search.lead_on_the_rest()
        stretches = {"ahead": ahead, "behind": behind, "of": STRETCHES}
    first_rows, source = search.runs.first_rows, search.runs.recording.source
    return {
        "metric": search.metric,
        "model": _model_section(search.tuned),
        "searched": searched,
        "interrupted": len(search.attempts) < trials or search.judged is None,
        "rows": {"first": first_rows, "rest": search.runs.recording.rows - first_rows},
        "untuned": _parts(search.baseline, untuned),
        "tuned": _parts(search.best, tuned),
        "stretches": stretches,
        "label": source.label,
        "notes": tuned.summary["notes"] if tuned else [*source.said_notes, *source.warnings],
        "trials": [
            {"settings": attempt.changes, "value": attempt.figures[search.metric]}
            for attempt in search.attempts
        ],
    }


def as_config(search: Search) -> str:
    """All of it is YAML, so that it can go straight into a file."""
    section = yaml.safe_dump({"model": _model_section(search.tuned)}, sort_keys=False)
    comments = [f"# {printable(line)}".rstrip() for line in _evidence(search)]
    # In a config, `${` would name a variable.
    return "\n".join([*comments, _VARIABLE.sub(r"$\g<0>", section).rstrip()])


def _evidence(search: Search) -> Iterator[str]:
    first, total = search.runs.first_rows, search.runs.recording.rows
    count = len(search.attempts)
    yield f"{search.runs.recording.name}: {count:,} trial{'s' * (count != 1)}, by {search.metric}"
    yield ""
    table = [
        ["", "untuned", "tuned"],
        [
            f"first {first:,} rows, searched on",
            *(_shown(search, attempt.figures) for attempt in (search.baseline, search.best)),
        ],
    ]
    if (judged := search.judged) is not None:
        summaries: list[dict[str, Any]] = [run.summary for run in judged]
        table += [
            [f"other {total - first:,} rows", *(_shown(search, run.rest) for run in judged)],
            ["all rows", *(_shown(search, each) for each in summaries)],
            ["seconds in the model", *(f"{each['seconds']:.2f}" for each in summaries)],
            ["model size", *(figures.size(each["model_bytes"]) for each in summaries)],
        ]
    width = max(len(name) for name, _, _ in table)
    yield from (f"{name:<{width}}  {untuned:>10}  {tuned:>10}" for name, untuned, tuned in table)
    yield ""
    yield from _verdict(search)


def _verdict(search: Search) -> Iterator[str]:
    if not search.best.changes:
        yield "No trial beat the untuned settings, so these are they."
        return
    if search.judged is None or search.judged[1].rest[search.metric] is None:
        yield "The other rows gave no figure, and the one that was searched on is flattering."
        return
    lead, ahead, behind = search.lead_on_the_rest()
    yield f"Of {STRETCHES} stretches of the other rows, tuned won {ahead} and lost {behind}."
    if lead <= 0:
        yield "The gain did not carry over to them: keep the untuned settings."
    elif ahead - behind <= _CLEAR_MARGIN:
        yield "That is a gain, but it may be chance."
    else:
        yield "That is a steady gain."


def _model_section(settings: Settings) -> dict[str, object]:
    """What differs from the defaults, and always the learner."""
    usual = dataclasses.asdict(Settings())
    own = dataclasses.asdict(settings).items()
    return {key: value for key, value in own if key == "learner" or value != usual[key]}


def _parts(attempt: Attempt, whole: FullResult | None) -> dict[str, object]:
    return {
        "first": attempt.figures,
        "rest": whole and whole.rest,
        "all": whole and whole.summary,
    }


def _shown(search: Search, of_a_run: dict[str, Any]) -> str:
    return figures.metric(search.metric, of_a_run[search.metric])
