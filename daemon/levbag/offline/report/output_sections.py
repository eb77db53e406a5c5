"""The sections on what the model answered."""

import re
from collections.abc import Sequence

import numpy as np

from levbag.offline.analysis.plots import recent
from levbag.offline.report import charts
from levbag.offline.report.charts import COLOURS, GREY, INK
from levbag.offline.report.findings import Findings
from levbag.offline.report.overtraining import LEVEL, Overtraining
from levbag.offline.report.parts import (
    Cell,
    Chart,
    Grid,
    Key,
    Section,
    TablePanel,
    counted,
    decimal,
    percent,
)
from levbag_core.learning.predictions import NO_CHOICE

NEEDS_A_SOURCE = "This needs rows, which a snapshot doesn't hold: give the report a source too."
_MOST_IN_THE_MATRIX = 20
_OTHERS = -2
_RARE = 0.05
_NUMBER = re.compile(r"\d+")


def colours_of(findings: Findings) -> dict[int, str]:
    """The classes that are drawn: the commonest. Of two, the positive one is the second."""
    labels = findings.scores.commonest()[: len(COLOURS)]
    if len(labels) == 2 and labels[0] == findings.scores.quality.positive:
        labels.reverse()
    return dict(zip(labels, COLOURS, strict=False))


def learning_curve(findings: Findings) -> Section:
    title = "Learning curve"
    if not findings.curve:
        return Section(title, NEEDS_A_SOURCE)
    window = recent(np.array([point.rows for point in findings.curve], np.float64)).max()
    keys = [
        Key(f"Over the last {counted(int(window), 'row')}", COLOURS[0]),
        Key("Since the start", INK, "dashes"),
        Key("Repeating the previous label", GREY),
    ]
    if findings.snapshot is not None:
        lead = "The stored model learns nothing here, so a fall shows rows that it doesn't fit."
    elif drifts := findings.curve[-1].drifts:
        keys.append(Key("Members reset on drift", COLOURS[1], "area", f"{drifts:,} in all"))
        lead = "A drift shows as a dip in accuracy, and as a burst of resets below it."
    else:
        lead = "A drift would show as a dip in accuracy. No member was reset."
    chart = Chart(
        width="whole",
        keys=keys,
        url=charts.learning_curve(findings.curve),
        description="Accuracy along the rows",
    )
    return Section(title, lead, [chart])


def output_distribution(findings: Findings) -> Section:
    title, scores, names = "Output distribution", findings.scores, findings.classes.names
    if why := _why_no_probabilities(findings):
        return Section(title, why)
    colours, panels = colours_of(findings), []
    for label in _judged(findings):
        other = next(known for known in colours if known != label)
        rest = Key("All other classes", GREY, "area")
        if len(colours) == 2:
            rest = Key(names[other], colours[other], "area")
        panels.append(
            Chart(
                title=f"Probability of {names[label]}",
                keys=[rest, Key(names[label], colours[label], "area")],
                url=charts.outputs(
                    list(scores.counts(label)), [rest.colour, colours[label]], len(colours) > 2
                ),
                description="Histograms of the probability, by true class",
            )
        )
    lead = "The probability that rows were given, by their true class. The less overlap the better."
    return Section(title, lead + _left_out(findings), panels)


def ranking_curves(findings: Findings) -> Section:
    title, scores, names = "ROC and precision-recall", findings.scores, findings.classes.names
    if why := _why_no_probabilities(findings):
        return Section(title, why)
    colours = colours_of(findings)
    curves = {label: curve for label in _judged(findings) if (curve := scores.curves(label))}
    drawn = list(curves.values()), [colours[label] for label in curves]
    areas, precisions = [], []
    for label, curve in curves.items():
        area, precision = curve.roc_auc, curve.average_precision
        areas.append(Key(names[label], colours[label], detail=f"AUC {area:.3f}"))
        precisions.append(Key(names[label], colours[label], detail=f"average {precision:.3f}"))
    panels = [
        Chart(title="ROC", keys=areas, url=charts.roc(*drawn), description="ROC curves"),
        Chart(
            title="Precision-recall",
            keys=precisions,
            url=charts.precision_recall(*drawn),
            description="Precision against recall",
        ),
    ]
    lead = (
        "What each threshold on a class's probability would give, for that class against the "
        "rest. Dotted lines are what guessing gives."
    )
    return Section(title, lead + _left_out(findings), panels)


def calibration(findings: Findings) -> Section:
    title, scores, names = "Calibration", findings.scores, findings.classes.names
    if why := _why_no_probabilities(findings):
        return Section(title, why)
    colours, labels = colours_of(findings), _judged(findings)
    means = {label: found for label in labels if (found := scores.mean_and_rate(label))}
    if not means:
        return Section(title, "No row has a weight above 0.")
    rows = [[names[label], f"{mean:.2%}", f"{rate:.2%}"] for label, (mean, rate) in means.items()]
    table = TablePanel(title="On average", header=["Class", "Predicted", "Observed"], rows=rows)
    detail = f"predicted {rows[0][1]}, observed {rows[0][2]}" if len(rows) == 1 else ""
    keys = [Key(names[label], colours[label], detail=detail) for label in means]
    is_rare = all(rate < _RARE for _, rate in means.values())
    bands = [scores.reliability(label) for label in means]
    chart = Chart(
        title="Observed against predicted",
        keys=keys,
        url=charts.calibration(bands, [key.colour for key in keys], is_rare),
        description="The observed rate at each predicted probability",
        note="Both axes are on a square-root scale." if is_rare else "",
    )
    lead = "On the diagonal, a probability means what it says. Bars are 95% intervals."
    if scores.is_weighted:
        lead += " Here rows count by their weights."
    return Section(title, lead + _left_out(findings), [chart] if detail else [chart, table])


def confusion(findings: Findings) -> Section:
    title, scores, names = "Confusion matrix", findings.scores, findings.classes.names
    if not scores.rows:
        return Section(title, NEEDS_A_SOURCE)
    present = dict.fromkeys([*scores.commonest(), *(answer for _, answer in scores.confusion)])
    present.pop(NO_CHOICE, None)
    shown = _in_order(list(present)[:_MOST_IN_THE_MATRIX], names)
    rows = shown + [_OTHERS] * (len(present) > len(shown))
    columns = rows + [NO_CHOICE] * (scores.unanswered > 0)
    counts = np.zeros((len(rows), len(columns)), np.int64)
    place = {label: at for at, label in enumerate(columns)}
    for pair, count in scores.confusion.items():
        counts[tuple(place.get(label, len(shown)) for label in pair)] += count
    name = {_OTHERS: "(other classes)", NO_CHOICE: "(no answer)", **dict(enumerate(names))}

    def cells(truth: int) -> list[Cell]:
        row = counts[place[truth]]
        return [
            Cell(
                f"{count:,}" if count else "",
                GREY if answer < 0 else COLOURS[answer != truth],
                share,
                f"{share:.1%} of the row",
            )
            for answer, count, share in zip(columns, row, row / max(row.sum(), 1), strict=True)
        ]

    grid = Grid(
        title="Rows by true and predicted class",
        width="half" if len(columns) <= 4 else "whole",
        corner="true ↓ predicted →",
        columns=[name[label] for label in columns],
        rows=[(name[label], cells(label)) for label in rows],
    )
    lead = "A cell's shade is its share of its row."
    if NO_CHOICE in columns:
        lead += " A model has no answer before its first label."
    return Section(title, lead, [grid, _class_table(findings, is_wide=grid.width == "whole")])


def overtraining(findings: Findings) -> Section:
    title, check = "Overtraining check", findings.overtraining
    if findings.source is None:
        return Section(title, NEEDS_A_SOURCE)
    if check is None:
        return Section(title, "This needs two classes, and about 30 labeled rows near the end.")
    start = "the stored model"
    if findings.snapshot is None:
        start = "the model, as it stood before them,"
    lead = (
        f"Of the last {check.learned.count + check.held_out.count:,} labeled rows, a copy of "
        f"{start} learned a random two thirds and then scored all. Both samples are from the same "
        "time, so drift cannot set them apart. They are of the past, too, so their figures are no "
        "forecast."
    )
    if findings.snapshot is not None:
        lead += " If the stored model had already learned these rows, the check shows nothing."
    verdict = "No sign of overtraining: learned rows don't score significantly"
    if check.is_found:
        verdict = "Overtraining: learned rows score significantly"
    verdict += (
        f" better than held-out ones. Accuracy is {percent(check.learned.accuracy)} against "
        f"{percent(check.held_out.accuracy)}, and log loss {decimal(check.learned.log_loss)} "
        f"against {decimal(check.held_out.log_loss)}."
    )
    if check.is_found and findings.learner.schema.token_types:
        verdict += " Expect some gap with text or tags, as the model remembers rare words."
    if len(check.tests) == 1 and check.tests[0].label is not None:
        verdict += " One class has too few rows to be tested."
    return Section(title, lead, _overtraining_panels(findings, check), verdict, check.is_found)


def _overtraining_panels(findings: Findings, check: Overtraining) -> list[Chart | TablePanel]:
    colours, names = colours_of(findings), findings.classes.names
    positive = _judged(findings)[0]
    keys, pairs, tests = [], [], []
    for label, learned, held_out, distance, p_value in check.tests:
        name, colour = "All classes", COLOURS[0]
        if label is not None:
            name, colour = names[label], colours[label]
        keys += [Key(name, colour, "area", "learned"), Key(name, colour, "dot", "held out")]
        is_flipped = label not in (None, positive)
        pairs.append((1 - learned, 1 - held_out) if is_flipped else (learned, held_out))
        p_text = "< 0.001" if p_value < 0.001 else decimal(p_value)
        tests.append([name, f"{len(learned):,}", f"{len(held_out):,}", decimal(distance), p_text])
    is_pooled = check.tests[0].label is None
    figures = [
        [name, percent(summary.accuracy), decimal(summary.log_loss), decimal(summary.roc_auc)]
        for name, summary in (("Learned", check.learned), ("Held out", check.held_out))
    ]
    return [
        Chart(
            title=f"Probability of {'the true class' if is_pooled else names[positive]}",
            keys=keys,
            url=charts.overtraining(pairs, [key.colour for key in keys[::2]]),
            description="Histograms of the probability, for learned and held-out rows",
        ),
        TablePanel(
            title="Kolmogorov-Smirnov test",
            header=["Class", "Learned", "Held out", "Distance", "p"],
            rows=tests,
            note="One-sided, of the probability of a row's true class. "
            f"A p under {LEVEL / len(tests)} is significant.",
        ),
        TablePanel(
            title="Quality of the copy",
            header=["Rows", "Accuracy", "Log loss", "ROC AUC"],
            rows=figures,
        ),
    ]


def _class_table(findings: Findings, is_wide: bool) -> TablePanel:
    scores, summary = findings.scores, findings.scores.quality.summary()
    total_weight, rows = scores.weights.total(), []
    for label in scores.commonest():
        curves = scores.curves(label)
        weight = scores.weights[label] / total_weight if total_weight else None
        rows.append(
            [
                findings.classes.names[label],
                f"{scores.rows[label]:,}",
                *[percent(weight)] * scores.is_weighted,
                percent(summary.precision[label]),
                percent(summary.recall[label]),
                decimal(curves.roc_auc if curves else None),
            ]
        )
    header = ["Class", "Rows", *["Weight"] * scores.is_weighted, "Precision", "Recall", "ROC AUC"]
    return TablePanel(
        title="By class", width="whole" if is_wide else "half", header=header, rows=rows
    )


def _judged(findings: Findings) -> list[int]:
    """The classes whose probability is drawn. Of two, one says all."""
    labels = list(colours_of(findings))
    return labels[1:] if len(labels) == len(findings.classes.names) == 2 else labels


def _why_no_probabilities(findings: Findings) -> str | None:
    scores = findings.scores
    if findings.source is None and not scores.has_probabilities:
        return NEEDS_A_SOURCE
    if not any(scores.curves(label) for label in colours_of(findings)):
        return "This needs predictions for rows of two classes."
    return None


def _left_out(findings: Findings) -> str:
    classes = len(findings.scores.rows)
    return f" The {len(COLOURS)} commonest of {classes:,} classes are drawn." * (
        classes > len(COLOURS)
    )


def _in_order(labels: Sequence[int], names: Sequence[str]) -> list[int]:
    """By name, with 9 before 10."""
    return sorted(labels, key=lambda at: _NUMBER.sub(lambda n: n[0].zfill(20), names[at]))
