"""Finds the fields of a history that hold free text or tags."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from levbag.offline.init.sample import SampledColumn
from levbag_core.encoding.tags import is_collection, tags_or_none
from levbag_core.encoding.text import PROSE_SAMPLE, is_prose
from levbag_core.encoding.values import as_number

_PROBES = 2000  # of a column's different values
_NEARLY_ALL = 0.95
_FEWEST_COMBINATIONS = 32  # Trees learn more from a few of them as categories.
_FEWEST_KEYS, _FULLEST_MAP = 16, 0.25  # An object with fewer or commoner keys has features inside.


def holds_free_text(column: SampledColumn) -> bool:
    """Prose, of which there are too many different values for categories."""
    probes, rows = _probes(column), int(column.counts.sum())
    is_varied = len(column.values) >= min(max(PROSE_SAMPLE, rows / 10), 0.9 * rows)
    return is_varied and 2 * sum(map(is_prose, probes)) >= len(probes) > 0


def holds_tags(column: SampledColumn) -> bool:
    """Lists or maps that are written out, or a few words that come in many combinations."""
    probes = _probes(column)
    found = list(map(tags_or_none, probes))
    tags = {tag for each in found for tag in each}
    if 2 * sum("." in tag and as_number(tag) is not None for tag in tags) > len(tags):
        return False  # Fractions are measurements.
    # The one or two spellings of an empty list have no tags, and nor has a broken cell.
    written = sum(is_collection(probe) for probe, each in zip(probes, found, strict=True) if each)
    if written and written >= _NEARLY_ALL * len(probes) - 2:
        return True
    found = list(filter(None, found))
    has_only_spaces = not any(mark in probe for probe in probes for mark in ",;|")
    if len(found) < _FEWEST_COMBINATIONS or (has_only_spaces and holds_free_text(column)):
        return False
    # Names and addresses have parts too, but nearly always as many.
    return len(set(map(len, found))) >= 3 and 2 * len(tags) <= len(found)


def nested_tags(columns: Iterable[SampledColumn]) -> dict[str, list[str]]:
    """The lists of words and the maps of counts, each with the columns that it was spread over."""
    return dict(_collections("", list(columns)))


def _collections(prefix: str, columns: list[SampledColumn]) -> Iterator[tuple[str, list[str]]]:
    """Those among the columns whose names start with `prefix`. A map's keys may have dots too."""
    children = defaultdict[str, list[SampledColumn]](list)
    for column in columns:
        key, dot, _ = column.name.removeprefix(prefix).partition(".")
        if dot:
            children[prefix + key].append(column)
    for name, inner in children.items():
        keys = [column.name.removeprefix(f"{name}.") for column in inner]
        first_keys = {key.partition(".")[0] for key in keys}
        if "0" in first_keys and all(map(str.isdecimal, first_keys)):
            if all(map(str.isdecimal, keys)) and _are_words(inner):
                yield name, [column.name for column in inner]
        elif len(first_keys) >= _FEWEST_KEYS and _are_counts(inner):
            yield name, [column.name for column in inner]
        else:
            yield from _collections(f"{name}.", inner)


def _are_words(places: list[SampledColumn]) -> bool:
    """In a list that always has the same length, each place may have a meaning of its own."""
    values = [set(column.values) for column in places]
    words = {word for column in places for word in column.words}
    has_one_length = len({int(column.counts.sum()) for column in places}) == 1
    is_shared = 4 * len(set.union(*values)) <= 3 * sum(map(len, values))
    return 2 * len(words) > len(set.union(*values)) and (is_shared or not has_one_length)


def _are_counts(keys: list[SampledColumn]) -> bool:
    present = np.array([column.is_present for column in keys])
    is_sparse = present.sum() <= _FULLEST_MAP * len(keys) * present.any(axis=0).sum()
    return bool(is_sparse) and all(
        value == "true" or (type(value) is float and value >= 0 and value.is_integer())
        for column in keys
        for value in column.values
    )


def _probes(column: SampledColumn) -> list[str]:
    return column.words[:: len(column.words) // _PROBES + 1]
