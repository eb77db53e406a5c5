"""The sections on what the model was given, and on the model itself."""

import dataclasses
import json
import math
from collections.abc import Collection, Iterator, Mapping

from levbag.offline.report import charts
from levbag.offline.report.charts import COLOURS, GREY
from levbag.offline.report.findings import Findings
from levbag.offline.report.inputs import CategoryShares, FeatureStatistics, Histogram
from levbag.offline.report.output_sections import NEEDS_A_SOURCE, colours_of
from levbag.offline.report.parts import (
    Bar,
    Bars,
    Cell,
    Chart,
    Grid,
    Key,
    Panel,
    Section,
    TablePanel,
    counted,
    percent,
)
from levbag_core.presets import EXPERTS

_MOST_RANKED = 25
_MOST_DRAWN = 18
_MOST_CORRELATED = 20
_MOST_READ = 100  # features, among which those that can be correlated are sought


def experts(findings: Findings) -> Iterator[Section]:
    """There is no such section for a model of trees alone."""
    if not findings.learner.model.experts:
        return
    weights = findings.learner.model.expert_weights
    colours = dict(zip(EXPERTS, COLOURS, strict=False))
    panel: Panel
    if findings.snapshot is None:
        keys = [
            Key(name, colours[name], detail=f"{w:.2f} at the end") for name, w in weights.items()
        ]
        url = charts.expert_weights(findings.expert_weights, [key.colour for key in keys])
        panel = Chart(width="whole", keys=keys, url=url, description="Weights along the rows")
    else:
        highest = max(weights.values()) or 1.0
        rows = [
            (name, [Bar(w / highest, colours[name], f"{w:.2f}")]) for name, w in weights.items()
        ]
        panel = Bars(width="whole", rows=rows)
    lead = (
        "How much each expert's answer counts in the prediction. The weights are learned from the "
        "labels, and need not add up to 1. An expert at 0 adds nothing to the others."
    )
    yield Section("Experts", lead, [panel])


def ranking(shares: Mapping[str, float], tokenized: Collection[str], has_trees: bool) -> Section:
    title = "Ranking of variables"
    if not has_trees:
        return Section(title, "Features are ranked by the trees, which this model leaves out.")
    used = [(name, share) for name, share in shares.items() if share > 0]
    unranked = " Text and tags have no rank, as the network reads them." * bool(tokenized)
    if not used:
        return Section(title, f"No tree has split yet, so no feature has a rank.{unranked}")
    rows = [
        (name, [Bar(share / used[0][1], COLOURS[0], percent(share))])
        for name, share in used[:_MOST_RANKED]
    ]
    notes = []
    if rest := [share for _, share in used[_MOST_RANKED:]]:
        notes.append(f"{len(rest):,} more have {percent(sum(rest))} between them.")
    if unused := len(shares) - len(used):
        notes.append(f"No tree splits on {counted(unused, 'other feature')}.")
    lead = (
        "Each feature's share of what the splits of the model's present trees have gained. "
        "Features that go together divide their share."
    )
    return Section(title, lead + unranked, [Bars(width="whole", rows=rows, note=" ".join(notes))])


def of_inputs(findings: Findings, shares: Mapping[str, float]) -> Iterator[Section]:
    if findings.sample is None:
        yield Section("Inputs by class", NEEDS_A_SOURCE)
        yield Section("Correlations", NEEDS_A_SOURCE)
        return
    types = findings.learner.feature_types
    names = [*findings.learner.schema.token_types, *shares][:_MOST_READ]
    inputs = FeatureStatistics(findings.sample, {name: types[name] for name in names})
    basis = ""
    if len(findings.sample) < findings.scores.rows.total():
        basis = f" From a random sample of {len(findings.sample):,} rows."
    yield _by_class(findings, inputs, basis)
    yield _correlations(inputs, basis)


def model(findings: Findings, shares: Mapping[str, float]) -> Section:
    learner = findings.learner
    settings = {
        name: json.dumps(value, ensure_ascii=False).strip('"')
        for name, value in dataclasses.asdict(learner.settings).items()
        if value is not None
    }
    kinds = {
        column.name: "number"
        if column.categories is None
        else counted(len(column.categories.codes), "category", "categories")
        for column in learner.schema.columns
    }
    features = [[name, kind, "-"] for name, kind in learner.schema.token_types.items()]
    features += [[name, kinds[name], percent(share)] for name, share in shares.items()]
    panels = [
        TablePanel(title="Settings", header=["Key", "Value"], rows=list(settings.items())),
        TablePanel(
            title=counted(len(features), "feature"),
            header=["Name", "Type", "Share of gain"],
            rows=features,
        ),
    ]
    if findings.meanings:
        rows = sorted(findings.meanings.items())
        panels.append(TablePanel(title="Computed features", header=["Name", "Meaning"], rows=rows))
    if findings.snapshot is not None:
        title = counted(len(learner.classes), "class", "classes")
        panels.append(TablePanel(title=title, header=["Name"], rows=[[n] for n in learner.classes]))
    lead = (
        f"It takes {learner.nbytes / 2**20:,.2f} MiB, has learned "
        f"{counted(learner.learned, 'label')}, and has reset {counted(learner.drifts, 'member')}."
    )
    return Section("The model", lead, panels)


def _by_class(findings: Findings, inputs: FeatureStatistics, basis: str) -> Section:
    title, colours = "Inputs by class", colours_of(findings)
    if not inputs.types:
        return Section(title, "The model has no feature: no labeled row had a value.")
    groups = [[label] for label in colours]
    keys = [Key(findings.classes.names[label], colour, "area") for label, colour in colours.items()]
    if others := [label for label in findings.scores.rows if label not in colours]:
        groups.append(others)
        keys.append(Key(counted(len(others), "other class", "other classes"), GREY, "area"))
    panels = [
        _feature(
            name,
            inputs.spread(name, groups),
            inputs.missing(name),
            keys,
            findings.meanings.get(name),
        )
        for name in list(inputs.types)[:_MOST_DRAWN]
    ]
    lead = "Each class adds up to 100%, so a rare one shows as well as a common one."
    if findings.learner.schema.token_types:
        lead += (
            " For text and tags, the bars are the shares of rows with each of the words that "
            "differ most between the classes."
        )
    if (features := len(findings.learner.feature_types)) > len(panels):
        lead += f" The first {len(panels)} of {features:,} features in the ranking are drawn."
    return Section(title, lead + basis, [Panel(width="whole", keys=keys), *panels])


def _feature(
    name: str,
    spread: Histogram | CategoryShares | None,
    missing: float,
    keys: list[Key],
    meaning: str | None,
) -> Panel:
    note = f"Missing in {missing * 100:.3g}% of rows." if missing else ""
    note = f"{meaning}. {note}".strip() if meaning else note
    colours = [key.colour for key in keys]
    if spread is None:
        return Panel(title=name, width="third", note=note)
    if isinstance(spread, Histogram):
        url = charts.histogram(spread, colours)
        return Chart(title=name, width="third", note=note, url=url, description="Histograms")
    rows: list[tuple[str, list[Bar]]] = []
    longest = spread.shares.max()
    for value, shares in zip(spread.values, spread.shares.T.tolist(), strict=True):
        bars = [
            Bar(share / longest, colour, percent(share, 0) if len(keys) <= 3 else "")
            for share, colour in zip(shares, colours, strict=True)
        ]
        others = f"({spread.distinct - len(rows):,} others)"
        rows.append((others if value is None else value, bars))
    return Bars(title=name, width="third", note=note, rows=rows)


def _correlations(inputs: FeatureStatistics, basis: str) -> Section:
    title, (names, matrix) = "Correlations", inputs.correlations(_MOST_CORRELATED)
    if len(names) < 2:
        return Section(title, "This needs two features that are numbers or have just two values.")
    rows = [
        (name, [_correlation(value) for value in row])
        for name, row in zip(names, matrix.tolist(), strict=True)
    ]
    lead = (
        "Spearman's rank correlation, over the rows that have both values. It covers numbers, and "
        f"categories with two values: up to {_MOST_CORRELATED}, in the order of the ranking."
    )
    return Section(title, lead + basis, [Grid(width="whole", corner="", columns=names, rows=rows)])


def _correlation(value: float) -> Cell:
    if math.isnan(value):
        return Cell("-", GREY, 0.0, "too few rows have both")
    return Cell(f"{value:z.2f}", COLOURS[value < 0], min(abs(value), 1.0), f"{value:z.4f}")
