"""Findings as one HTML page, which loads nothing and runs nothing."""

import unicodedata
from importlib.metadata import version
from importlib.resources import files

import jinja2
from markupsafe import Markup

from levbag.offline.report import charts, input_sections, output_sections
from levbag.offline.report.findings import Findings
from levbag.offline.report.parts import counted, decimal, percent

_LONGEST_NAME = 60
_STEERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}  # of text's direction


def render(findings: Findings) -> str:
    shares = (learner := findings.learner).ranking()
    with charts.style():
        sections = [
            output_sections.learning_curve(findings),
            output_sections.confusion(findings),
            output_sections.ranking_curves(findings),
            output_sections.output_distribution(findings),
            output_sections.calibration(findings),
            output_sections.overtraining(findings),
            *input_sections.experts(findings),
            input_sections.ranking(
                shares, learner.schema.token_types, learner.model.recipe.has_trees
            ),
            *input_sections.of_inputs(findings, shares),
            input_sections.model(findings, shares),
        ]
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters["short"] = _short
    here, source = files(__package__), findings.source
    return environment.from_string((here / "page.html.jinja").read_text("utf-8")).render(
        style=Markup((here / "page.css").read_text("utf-8")),
        title=" on ".join(filter(None, (findings.snapshot, source.name if source else None))),
        lead=_lead(findings),
        figures=_figures(findings),
        warnings=_warnings(findings),
        sections=sorted(sections, key=lambda section: not section.panels),
        version=version("levbag"),
    )


def _lead(findings: Findings) -> str:
    learner, rows = findings.learner.settings.learner, findings.scores.rows.total()
    if findings.source is None:
        lead, tally = f"A stored {learner} model.", findings.learner.tally
        if tally.evaluated:
            lead += (
                f" Over its life, {percent(tally.correct / tally.evaluated, 2)} of "
                f"{counted(tally.evaluated, 'labeled prediction')} were right."
            )
        return lead + f" The figures here are of the last {rows:,}, which it holds." * (rows > 0)
    if findings.snapshot is not None:
        lead = (
            f"A stored {learner} model predicted {counted(rows, 'labeled row')}, and learned none. "
            "If it was trained on these rows, the figures flatter it."
        )
    else:
        late = f", {counted(findings.delay, 'row')} later" if findings.delay else ""
        if findings.source.timing and findings.source.timing.has_label_times:
            late = " when its label became known"
        lead = (
            f"A new {learner} model predicted each of {counted(rows, 'labeled row')}, and then "
            f"learned it{late}. The figures are of those predictions, from the first row on."
        )
    if label := findings.source.label:
        lead += f" The label is the column “{_short(label)}”."
    return lead + " Rows count equally, whatever their weights." * findings.scores.is_weighted


def _figures(findings: Findings) -> list[tuple[str, str, str]]:
    """Name, value, and what to hold it against."""
    scores = findings.scores
    if not (rows := scores.rows.total()):
        return []
    summary, commonest = scores.quality.summary(), max(scores.rows.values()) / rows
    figures = [
        ("Accuracy", percent(summary.accuracy, 2), f"majority class {percent(commonest)}"),
        ("Kappa", decimal(summary.kappa, 4), "0 is chance"),
        (
            "Kappa, temporal",
            decimal(summary.kappa_temporal, 4),
            f"previous label {percent(scores.repeats / rows)}",
        ),
        ("Log loss", decimal(summary.log_loss, 4), "lower is better"),
    ]
    if summary.roc_auc is not None:
        positive = list(output_sections.colours_of(findings))[1]
        figures += [
            ("ROC AUC", decimal(summary.roc_auc, 4), "0.5 is chance"),
            (
                "Average precision",
                decimal(summary.average_precision, 4),
                f"{decimal(scores.rows[positive] / rows)} is chance",
            ),
        ]
    return figures


def _warnings(findings: Findings) -> list[str]:
    warnings = [f"{warning[0].upper()}{warning[1:]}." for warning in findings.warnings]
    if (unanswered := findings.scores.unanswered) > 1:
        warnings.append(
            f"{unanswered:,} rows came before the first label, and got no answer. Accuracy and "
            "the kappas count them as wrong. All that judges probabilities leaves them out."
        )
    if (source := findings.source) is not None and (count := source.rejections.count):
        problems = "; ".join(source.rejections.describe())
        warnings.append(f"Rejected {count:,} of {source.rows_read:,} rows: {problems}.")
    return warnings


def _short(name: str) -> str:
    """Both ends are kept, as long names tend to share a start."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def _visible(value: object) -> object:
    """Control characters are spelled out, so that they can neither hide nor reorder text."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs")
        or unicodedata.bidirectional(char) in _STEERING
        else char
        for char in value
    )
