"""The arrays behind an ensemble: making them, widening them, and naming the parts in use."""

import math
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.records import Bytes, Record
from levbag_core.drift.adwin import DETECTOR_BYTES
from levbag_core.ensemble.budget import Budget
from levbag_core.ensemble.codes import code_keys
from levbag_core.ensemble.loop import Ensemble, Policy, Progress
from levbag_core.ensemble.members import Members, Method
from levbag_core.ensemble.resampling import random_states, weight_table
from levbag_core.inputs.example import column_count
from levbag_core.inputs.feature import FEATURE_BYTES, LABEL_MEAN_BYTES, NO_COLUMN, Columns, Feature
from levbag_core.inputs.rows import Inputs
from levbag_core.presets import Recipe
from levbag_core.tree.layout import NODE_BYTES, TALLIES_START, Rules, Tree


def new_ensemble(recipe: Recipe, seed: int, budget: Budget) -> Ensemble:
    """An ensemble with no features, no classes, and one empty leaf in each tree."""
    inputs = Inputs(
        columns=_record(Columns),
        features=np.zeros(0, np.uint8),
        label_means=_reserve(budget.label_means),
        scales=np.ones(0, np.float32),
    )
    members = Members(
        trees=_reserve(recipe.members, budget.tree),
        detectors=np.zeros(recipe.members * DETECTOR_BYTES, np.uint8),
        random_states=random_states(seed, recipe.members),
        weight_table=weight_table(recipe),
        rules=_record(Rules, recipe),
        method=_record(Method, recipe),
        code_keys=code_keys(seed, recipe.members),
    )
    trees = tree_headers(members)
    trees["capacity"] = budget.tree
    trees["tallies_end"] = TALLIES_START
    trees["nodes_start"] = budget.tree - NODE_BYTES
    return Ensemble(_record(Progress), _record(Policy, recipe), np.zeros(0), inputs, members)


def widened(ensemble: Ensemble, features: int, classes: int) -> Ensemble:
    """The same ensemble, with room for so many features and classes."""
    inputs = ensemble.inputs._replace(
        features=_grown(ensemble.inputs.features, features * FEATURE_BYTES, fill=0),
        scales=_grown(ensemble.inputs.scales, column_count(features), fill=1),
    )
    class_weights = _grown(ensemble.class_weights, classes, fill=0)
    return ensemble._replace(inputs=inputs, class_weights=class_weights)


def declare_feature(ensemble: Ensemble, index: int, categorical: bool) -> None:
    """Set up a feature for which there is room."""
    feature = ensemble.inputs.features.view(Feature.dtype)[index]
    feature["is_categorical"] = categorical
    feature["number_column"] = feature["category_column"] = NO_COLUMN


def tree_headers(members: Members) -> NDArray[np.void]:
    """A view of each member's `Tree`."""
    return members.trees[:, : Tree.dtype.itemsize].view(Tree.dtype)[:, 0]


def parts_in_use(
    ensemble: Ensemble, features: int, classes: int
) -> Iterator[tuple[str, NDArray[Any]]]:
    """Named views of all that has been learned, and of nothing else.

    A part comes after those that give its length, so a restore can fill each as it is yielded.
    Records are viewed as bytes, because NumPy does not copy their padding.
    """
    inputs, members = ensemble.inputs, ensemble.members
    yield "progress", ensemble.progress
    yield "class_weights", ensemble.class_weights[:classes]
    yield "columns", inputs.columns
    yield "features", inputs.features[: features * FEATURE_BYTES]
    yield "scales", inputs.scales[: column_count(features)]
    table_used = int(inputs.columns.view(Columns.dtype)["table_used"][0])
    yield "label_means", inputs.label_means[: table_used * LABEL_MEAN_BYTES]
    yield "detectors", members.detectors
    yield "random_states", members.random_states
    headers = tree_headers(members)
    tallies_end, nodes_start = headers["tallies_end"], headers["nodes_start"]
    for member, region in enumerate(members.trees):
        yield f"tree{member}.header", region[:TALLIES_START]
        yield f"tree{member}.tallies", region[TALLIES_START : tallies_end[member]]
        yield f"tree{member}.nodes", region[nodes_start[member] :]


def copies(parts: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Copy vectors into one block, mapped up front: page faults would cost more than the copy."""
    sizes = [-(-part.nbytes // 8) * 8 for part in parts.values()]
    if hasattr(mmap, "MAP_POPULATE"):  # Linux
        pages = mmap.mmap(-1, sum(sizes), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    else:
        pages = mmap.mmap(-1, sum(sizes), access=mmap.ACCESS_COPY)
    copied, start = {}, 0
    for (name, part), size in zip(parts.items(), sizes, strict=True):
        copied[name] = np.frombuffer(pages, part.dtype, part.size, start)
        copied[name][:] = part
        start += size
    return copied


def _record(record: type[Record], recipe: Recipe | None = None) -> Bytes:
    """One record as bytes: zeros, or with the recipe's values of the same names."""
    memory = np.zeros(record.dtype.itemsize, np.uint8)
    if recipe is not None:
        for name in record.dtype.names or ():
            memory.view(record.dtype)[name] = getattr(recipe, name)
    return memory


def _reserve(*shape: int) -> Bytes:
    """Zeros that take memory only as they are written, so that nothing is ever copied to grow."""
    size = math.prod(shape)
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise ValueError(
            f"max_memory: this machine cannot set aside {size} bytes ({error.strerror}): lower it"
        ) from error
    return np.frombuffer(pages, np.uint8).reshape(shape)


def _grown(array: NDArray[Any], length: int, fill: int) -> NDArray[Any]:
    if len(array) >= length:
        return array
    grown = np.full(max(length, 2 * len(array)), fill, array.dtype)
    grown[: len(array)] = array
    return grown
