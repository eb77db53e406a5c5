"""What each feature that levbag computes means, in words."""

from collections.abc import Iterable

from levbag.config.input import InputConfig
from levbag_core.aggregates.layout import Definition
from levbag_core.features.computed import time_features


def meanings(
    features: Iterable[str], input: InputConfig, aggregates: tuple[Definition, ...]
) -> dict[str, str]:
    """By name, for those of `features` that are computed."""
    known: dict[str, str] = {}
    for field, names in time_features(input).items():
        hour, weekday = f"Hour of {field}, in UTC", f"Weekday of {field}, from Monday as 0"
        known |= zip(names, (hour, weekday, f"Seconds from {field} to the event"), strict=False)
    found = {name: known[name] for name in features if name in known}
    for one in aggregates:
        found |= {name: _meaning(name, one) for name in features if one.gives(name)}
    return found


def _meaning(feature: str, aggregate: Definition) -> str:
    key, figure = f"this {' and '.join(aggregate.by)}", feature.removeprefix(f"{aggregate.name}.")
    if figure == "since_last":
        return f"Seconds since the last event of {key}"
    spans = {
        span: figure.removesuffix(f".{span}")
        for span, _ in aggregate.over
        if figure.endswith(f".{span}")
    }
    if not spans:
        return f"This {figure.removesuffix('.ratio')} over the mean for {key}"
    span = max(spans, key=len)
    what = {
        "count": f"Earlier events of {key}",
        "labels": f"Labels that have come for {key}",
        **{f"{field}.mean": f"Mean {field} for {key}" for field in aggregate.of},
    }.get(spans[span], f"Share of {spans[span].removeprefix('rate.')} in the labels for {key}")
    return f"{what}, over about {span}"
