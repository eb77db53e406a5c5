"""`levbag evaluate`: test-then-train on a file or a generator."""

import json
import os
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack, closing
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from levbag.cli import figures
from levbag.cli.options import (
    AsJson,
    BacktestOptions,
    ModelOptions,
)
from levbag.cli.source_options import ScoreFrom, SourceArgument
from levbag.errors import BadUsage, Failure
from levbag_core.presets import TREES

if TYPE_CHECKING:
    from levbag.batch.events import EventBatch
    from levbag.offline.scored_part import Start

_CLASSES_SHOWN = 4


class _Scoring(NamedTuple):
    """What --score-from and --budget ask for."""

    start: "Start"
    budget: float | None


def evaluate(
    source: SourceArgument,
    model: ModelOptions,
    options: BacktestOptions,
    predictions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write each event's id, prediction and probabilities to this file, as JSON Lines.",
        ),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Save the trained model to this file. `levbag snapshot import` loads it "
            "into a service.",
        ),
    ] = None,
    features_out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write the features that each prediction used, including aggregates, to "
            "this .parquet or .csv file.",
        ),
    ] = None,
    score_from: ScoreFrom = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="0.5%",
            help="Find the threshold that flags this percentage of the scored events, and "
            "report its precision and recall.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict each row and then learn it, as the service would, and report the quality."""
    from levbag.cli import progress
    from levbag.config.loading import load_sections

    sections = load_sections(options.config, model.overrides())
    outputs = {"--predictions": predictions, "--save": save, "--features-out": features_out}
    _check_outputs({flag: path for flag, path in outputs.items() if path}, options.inputs(source))
    has_times = options.reading(sections).for_source(source).time is not None
    scoring = _scoring(score_from, budget, has_times, sections.input.day_first)

    with ExitStack() as stack:
        rows = stack.enter_context(options.open(source, sections, sections.model.seed))
        # Only now, so that a mistake above is reported without the wait for Numba.
        from levbag.offline.analysis.recording import Replay, recorded
        from levbag.offline.evaluation import Evaluation
        from levbag.offline.features_out import ServedFeatures
        from levbag.offline.scored_part import ScoredPart

        events = rows.timing.events if rows.timing else 0
        progress.say_notes(rows)
        if scoring and scoring.start.share and not events:  # They must be counted first.
            recording = stack.enter_context(recorded(rows, progress.with_progress))
            progress.say_notes(rows)
            rows, events = Replay(recording), recording.events
        if scoring and rows.timing:
            scoring.start.check_against(rows.timing.first)
        scored = scoring and ScoredPart(scoring.start, events, scoring.budget)
        progress.compile_learners(sections.model.recipe)
        evaluation = Evaluation(rows, sections.model, sections.late_labels, options.delay, scored)
        reasons = sections.output.reasons if predictions else 0
        results = evaluation.results(reasons=reasons, keeps_waiting=save is not None)
        results = stack.enter_context(closing(progress.with_progress(results, rows, "Evaluating")))
        served: Iterable[EventBatch] = (result.served for result in results)
        if predictions is not None:
            served = stack.enter_context(closing(_with_predictions_written(served, predictions)))
        if features_out is None:
            deque(served, maxlen=0)
            summary = evaluation.summary()
        else:
            features = stack.enter_context(closing(ServedFeatures(rows, served)))
            summary = evaluation.summary()
            features.write(features_out, evaluation.learner.feature_types)
    if save is not None:
        evaluation.save(save)
    rows.notes += evaluation.notes()
    for warning in evaluation.warnings():
        progress.say(f"Warning: {warning}.")
    progress.say_notes(rows)
    progress.say_rejections(rows)

    if as_json:
        print(json.dumps(summary, allow_nan=False))
        return
    learned, classes = evaluation.learner, len(evaluation.learner.classes)
    about = {
        "source": rows.name,
        "label": f"{rows.label} ({classes:,} class{'es' * (classes != 1)})",
        "features": f"{len(learned.feature_types):,}",
    }
    for name, value in (about | _for_people(summary)).items():
        print(f"{name:<19}{progress.printable(value)}")


def _scoring(
    score_from: str | None, budget: str | None, has_times: bool, day_first: bool | None
) -> _Scoring | None:
    if score_from is None and budget is None:
        return None
    from levbag.offline.scored_part import Start, parse_budget

    start = Start() if score_from is None else Start.parse(score_from, day_first, has_times)
    return _Scoring(start, None if budget is None else parse_budget(budget))


def _check_outputs(outputs: Mapping[str, Path], inputs: list[Path]) -> None:
    """Before the run, which may be long."""
    for (flag, one), (other_flag, other) in combinations(outputs.items(), 2):
        if one.resolve() == other.resolve():
            raise BadUsage(f"{flag} and {other_flag} name the same file: give each its own.")
    for flag, output in outputs.items():
        if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
            raise BadUsage(f"{flag} would overwrite the input {output}: name another file.")
        if flag == "--predictions":  # It is opened at once, and may be a pipe.
            continue
        if output.exists() and not output.is_file():
            raise BadUsage(f"{flag} needs a plain file, and {output} is something else.")
        if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
            raise BadUsage(
                f"{flag} needs a folder that it can write to, and {output.parent} is not one."
            )
    if (features := outputs.get("--features-out")) is not None:
        from levbag.offline.features_out import check_suffix

        check_suffix(features)


def _with_predictions_written(
    served: Iterable["EventBatch"], path: Path
) -> Generator["EventBatch", None, None]:
    import msgspec

    try:
        with path.open("wb") as file:
            for events in served:
                answers = events.predictions.champion
                columns = {
                    "id": events.ids,
                    "prediction": answers.predicted(),
                    "probabilities": answers.by_class(),
                } | ({} if answers.reasons is None else {"reasons": answers.reasons})
                rows = [
                    dict(zip(columns, row, strict=True))
                    for row in zip(*columns.values(), strict=True)
                ]
                file.write(msgspec.json.Encoder().encode_lines(rows))
                yield events
    except OSError as error:
        raise Failure(f"Cannot write the predictions to {path}: {error.strerror}.") from error


def _by_class(shares: Mapping[str, float | None]) -> str:
    shown = [f"{name} {figures.percent(share)}" for name, share in shares.items()]
    more = [f"and {len(shown) - _CLASSES_SHOWN:,} more"] if len(shown) > _CLASSES_SHOWN else []
    return ", ".join(shown[:_CLASSES_SHOWN] + more)


def _budget(summary: Mapping[str, Any]) -> dict[str, str]:
    if (budget := summary.get("budget")) is None:
        return {}
    title = f"budget of {budget['share'] * 100:g}%"
    if budget["threshold"] is None:
        return {title: "no threshold flags so few events"}
    return {
        title: f"{figures.events(budget['flagged'])} flagged as {budget['class']} "
        f"({figures.percent(budget['flagged'] / summary['scored'])})",
        # In full, as a rounded one may flag others.
        "  threshold": repr(budget["threshold"]),
        "  precision": figures.percent(budget["precision"]),
        "  recall": figures.percent(budget["recall"]),
    }


def _flag_rate(summary: Mapping[str, Any]) -> dict[str, str]:
    if (rate := summary.get("flag_rate")) is None:
        return {}
    title = f"flag rate {rate['share'] * 100:g}%"
    if rate["threshold"] is None:
        return {title: "too few events had a score of the positive class"}
    return {
        title: f"{figures.events(rate['flagged'])} flagged as {rate['class']} "
        f"({figures.percent(rate['flagged'] / rate['events'])} of all {rate['events']:,} that had "
        "a score for it)",
        "  last threshold": f"{rate['threshold']:.4g}",
    }


def _experts(weights: Mapping[str, float]) -> dict[str, str]:
    shown = ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items())
    return {} if list(weights) == [TREES] else {"experts' weights": shown}


def _for_people(summary: Mapping[str, Any]) -> dict[str, str]:
    rate = summary["events"] / summary["seconds"]
    return {
        "learner": summary["learner"],
        "events": f"{summary['events']:,}",
        "rejected": f"{summary['rejected']:,}",
        **({"scored": f"{summary['scored']:,}"} if "scored" in summary else {}),
        "accuracy": figures.percent(summary["accuracy"]),
        "kappa": figures.decimal(summary["kappa"]),
        "kappa, majority": figures.decimal(summary["kappa_majority"]),
        "kappa, temporal": figures.decimal(summary["kappa_temporal"]),
        "log loss": figures.decimal(summary["log_loss"]),
        "ROC AUC": figures.decimal(summary["roc_auc"]),
        "average precision": figures.decimal(summary["average_precision"]),
        "precision": _by_class(summary["precision"]),
        "recall": _by_class(summary["recall"]),
        **_flag_rate(summary),
        **_budget(summary),
        **_experts(summary["experts"]),
        "drift resets": f"{summary['drifts']:,}",
        "model size": figures.size(summary["model_bytes"]),
        "time in the model": f"{summary['seconds']:.2f} s ({rate:,.0f} events a second)",
    }
