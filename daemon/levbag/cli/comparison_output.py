"""What `levbag compare` shows to people: Markdown tables, a verdict, and picture files."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from levbag.cli import figures
from levbag.cli.extras import require_analysis
from levbag.cli.progress import printable, say
from levbag.errors import BadUsage, Failure
from levbag.offline.analysis.comparison import Leaderboard, Spread
from levbag.offline.analysis.ranking import LEVEL

_LONGEST_STEM = 60


def print_tables(comparison: Leaderboard) -> None:
    seeds = comparison.seeds
    over = f"Seed {seeds[0]}."
    if len(seeds) > 1:
        over = f"Means over seeds {seeds[0]} to {seeds[-1]}, +/- the standard deviation."
    print(over)
    for source in comparison.sources:
        header = ["learner", comparison.metric, "seconds", "memory", "RAM-hours"]
        rows = [_row(comparison, source, learner) for learner in comparison.learners]
        _print_table(source, header, rows)
    if len(comparison.sources) > 1 and comparison.ranks:
        header = ["learner", f"mean {comparison.metric}", "average rank", "total RAM-hours"]
        best_first = sorted(comparison.ranks, key=comparison.ranks.__getitem__)
        _print_table("All sources", header, [_overall(comparison, name) for name in best_first])
    print("", *_verdict(comparison), sep="\n")


def _row(comparison: Leaderboard, source: str, learner: str) -> list[str]:
    seconds, model_bytes, ram_hours = (
        comparison.spread(source, learner, cost).mean or 0.0
        for cost in ("seconds", "model_bytes", "ram_hours")
    )
    score = _score(comparison.metric, comparison.spread(source, learner, comparison.metric))
    return [learner, score, f"{seconds:.2f}", figures.size(round(model_bytes)), f"{ram_hours:.1e}"]


def _overall(comparison: Leaderboard, learner: str) -> list[str]:
    def means(figure: str) -> list[float]:
        spreads = (comparison.spread(source, learner, figure) for source in comparison.sources)
        return [spread.mean for spread in spreads if spread.mean is not None]

    score = _score(comparison.metric, Spread(fmean(means(comparison.metric)), None))
    return [learner, score, f"{comparison.ranks[learner]:.2f}", f"{sum(means('ram_hours')):.1e}"]


def _score(metric: str, spread: Spread) -> str:
    shown = [spread.mean] if spread.deviation is None else spread
    return " +/- ".join(figures.metric(metric, value) for value in shown)


def _verdict(comparison: Leaderboard) -> Iterator[str]:
    test = comparison.nemenyi
    if test is None:
        is_alone = len(comparison.learners) == 1
        why = "there is one learner" if is_alone else f"{comparison.metric} is undefined"
        yield f"Nothing is ranked, as {why}."
        return
    if left_out := len(comparison.sources) - test.sources:
        yield f"Sources left out of the ranks, as {comparison.metric} is undefined: {left_out}."
    if test.critical_difference is None:
        yield (
            f"Too few sources for the Nemenyi test to mean anything: it needs {test.sources_needed}"
            f" or more, and has {test.sources}. Seeds don't count as sources."
        )
        return
    yield (
        f"Nemenyi test at p = {LEVEL} on {test.sources} sources: average ranks must differ by over "
        f"{test.critical_difference:.2f}.{'' if test.better else ' None do.'}"
    )
    for winner in dict.fromkeys(first for first, _ in test.better):
        losers = (second for first, second in test.better if first == winner)
        yield f"- {winner} is better than {', '.join(losers)}"


def _print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{printable(title)}\n")
    for name, *numbers in (header, rule, *rows):
        print("|", " | ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]), "|")


def prepare_plots(folder: Path) -> None:
    """Fail now if the plots can't be made, and not after the runs."""
    require_analysis("--plots", "matplotlib")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadUsage(
            f"Cannot write plots in {folder}: {error.strerror}. Give --plots another folder."
        ) from error


def write_plots(comparison: Leaderboard, folder: Path) -> None:
    from levbag.offline.analysis.plots import PLOTS, save

    for number, source in enumerate(comparison.sources, 1):
        # The number keeps apart sources whose names differ only in folder or punctuation.
        words = re.findall(r"[A-Za-z0-9]+", re.sub(r"[^(),]*/", "", source))
        stem = "-".join([str(number), *words])[:_LONGEST_STEM]
        for name, draw in PLOTS.items():
            if (figure := draw(printable(source), comparison.traces(source))) is None:
                say(f"Note: {source} gets no {name} plot, as no learner has two members to pair.")
                continue
            path = folder / f"{stem}.{name}.png"
            try:
                save(figure, path)
            except OSError as error:
                raise Failure(f"Cannot write {path}: {error.strerror}.") from error
            say(f"Wrote {path}")
