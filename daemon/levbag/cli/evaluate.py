"""`levbag evaluate`: test-then-train on a file or a generator."""

import json
import os
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from levbag.cli import figures
from levbag.cli.options import (
    AsJson,
    BacktestOptions,
    ModelOptions,
)
from levbag.cli.source_options import SourceArgument
from levbag.errors import BadUsage, Failure

if TYPE_CHECKING:
    from levbag.pipeline.pipeline import Result

_CLASSES_SHOWN = 4


def evaluate(
    source: SourceArgument,
    model: ModelOptions,
    options: BacktestOptions,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each row's prediction here, as JSON Lines."),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the model here, for `levbag snapshot import`."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict each row and then learn it, as the service would, and report the quality."""
    from levbag.cli import progress
    from levbag.config.loading import load_sections

    sections = load_sections(options.config, model.overrides())
    _check_outputs(predictions, save, options.inputs(source))

    with options.open(source, sections, sections.model.seed) as rows:
        # Only now, so that a mistake above is reported without the wait for Numba.
        from levbag.offline.evaluation import Evaluation

        progress.say_notes(rows)
        progress.compile_learners(sections.model.learner)
        evaluation = Evaluation(rows, sections.model, sections.late_labels, options.delay)
        reasons = sections.output.reasons if predictions else 0
        results = evaluation.results(reasons=reasons, keeps_waiting=save is not None)
        with closing(progress.with_progress(results, rows, "Evaluating")) as served:
            if predictions is None:
                deque(served, maxlen=0)
            else:
                _write_predictions(served, predictions)
        summary = evaluation.summary()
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
    learned = evaluation.learner
    about = {
        "source": rows.name,
        "label": f"{rows.label} ({len(learned.classes):,} classes)",
        "features": f"{len(learned.feature_types):,}",
    }
    for name, value in (about | _for_people(summary)).items():
        print(f"{name:<19}{progress.printable(value)}")


def _check_outputs(predictions: Path | None, save: Path | None, inputs: list[Path]) -> None:
    """Before the run, which may be long."""
    for flag, output in (("--predictions", predictions), ("--save", save)):
        if output is None or not output.is_file():
            continue
        if any(path.exists() and output.samefile(path) for path in inputs):
            raise BadUsage(f"{flag} would overwrite the input {output}: name another file.")
    if save is None:
        return
    if predictions is not None and predictions.resolve() == save.resolve():
        raise BadUsage("--predictions and --save name the same file: give each its own.")
    if save.exists() and not save.is_file():
        raise BadUsage(f"--save needs a plain file, and {save} is something else.")
    if not (save.parent.is_dir() and os.access(save.parent, os.W_OK)):
        raise BadUsage(f"--save needs a folder that it can write to, and {save.parent} is not one.")


def _write_predictions(results: Iterable["Result"], path: Path) -> None:
    import msgspec

    try:
        with path.open("wb") as file:
            for result in results:
                answers = result.served.predictions.champion
                columns = {
                    "id": result.served.ids,
                    "prediction": answers.predicted(),
                    "probabilities": answers.by_class(),
                } | ({} if answers.reasons is None else {"reasons": answers.reasons})
                rows = [
                    dict(zip(columns, row, strict=True))
                    for row in zip(*columns.values(), strict=True)
                ]
                file.write(msgspec.json.Encoder().encode_lines(rows))
    except OSError as error:
        raise Failure(f"Cannot write the predictions to {path}: {error.strerror}.") from error


def _by_class(shares: Mapping[str, float | None]) -> str:
    shown = [f"{name} {figures.percent(share)}" for name, share in shares.items()]
    more = [f"and {len(shown) - _CLASSES_SHOWN:,} more"] if len(shown) > _CLASSES_SHOWN else []
    return ", ".join(shown[:_CLASSES_SHOWN] + more)


def _for_people(summary: Mapping[str, Any]) -> dict[str, str]:
    rate = summary["events"] / summary["seconds"]
    return {
        "learner": summary["learner"],
        "events": f"{summary['events']:,}",
        "rejected": f"{summary['rejected']:,}",
        "accuracy": figures.percent(summary["accuracy"]),
        "kappa": figures.decimal(summary["kappa"]),
        "kappa, majority": figures.decimal(summary["kappa_majority"]),
        "kappa, temporal": figures.decimal(summary["kappa_temporal"]),
        "log loss": figures.decimal(summary["log_loss"]),
        "ROC AUC": figures.decimal(summary["roc_auc"]),
        "average precision": figures.decimal(summary["average_precision"]),
        "precision": _by_class(summary["precision"]),
        "recall": _by_class(summary["recall"]),
        "drift resets": f"{summary['drifts']:,}",
        "model size": figures.size(summary["model_bytes"]),
        "time in the model": f"{summary['seconds']:.2f} s ({rate:,.0f} events a second)",
    }
