"""What makes a stream's figures mislead, whether it comes from a file or from a DataFrame."""

from collections.abc import Collection

_LOWEST_MEAN_WEIGHT, _HIGHEST_MEAN_WEIGHT = 0.2, 50
# A few sorted files, one after another, have a few runs of each class.
_MOST_RUNS_PER_CLASS = 4
# How many times fewer changes of label than a shuffled stream has. Real streams whose labels come
# in runs, such as Electricity and Covertype, have 3 to 13 times fewer.
_FEWER_WITH_FEW_RUNS, _FEWER_OTHERWISE = 8, 25


def weight_warnings(total: float, rows: int) -> list[str]:
    """`total` is the sum of the weights' sizes, and `rows` counts those that are not 0."""
    mean = total / rows if rows else 1
    if _LOWEST_MEAN_WEIGHT <= mean <= _HIGHEST_MEAN_WEIGHT:
        return []
    harm = "late or never" if mean < 1 else "on too little evidence"
    return [
        f"the mean weight is {mean:.3g}. A weight counts as that many examples, so the trees "
        f"split {harm}: divide the weights by their mean"
    ]


def order_warnings(counts: Collection[int], runs: int) -> list[str]:
    """`counts` has the rows of each class, and `runs` counts the stretches of equal labels."""
    rows, changes = sum(counts), runs - 1
    if changes < 1:
        return []
    if_shuffled = rows - sum(count**2 for count in counts) / rows
    has_few_runs = runs <= _MOST_RUNS_PER_CLASS * len(counts)
    if if_shuffled < changes * (_FEWER_WITH_FEW_RUNS if has_few_runs else _FEWER_OTHERWISE):
        return []
    times = "once" if changes == 1 else f"{changes:,} times"
    return [
        f"the rows seem to be sorted by class: the label changes only {times} in {rows:,} "
        "rows. A model scores well on them just by repeating the last label. Put the rows in "
        "the order in which they happened, or shuffle them"
    ]
