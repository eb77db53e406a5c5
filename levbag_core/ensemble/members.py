"""The members: each takes a run of examples by itself, and then they meet to replace the worst."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes, Floats, clear_bytes
from levbag_core.drift.adwin import (
    DETECTOR_BYTES,
    Detector,
    add_value,
    detect_rise,
    detector_at,
    window_mean,
)
from levbag_core.ensemble.resampling import draw_weight
from levbag_core.inputs.example import NO_LABEL, example_at
from levbag_core.tree.layout import Tree, rules_at, tree_at
from levbag_core.tree.leaves import find_leaf, is_right, learn, visit_leaf, vote
from levbag_core.tree.memory import plant


class Members(NamedTuple):
    trees: Bytes  # [members, bytes]: a tree's region each
    detectors: Bytes  # a `Detector` each, of the member's errors
    random_states: NDArray[np.uint64]
    weight_table: NDArray[np.float32]
    rules: Bytes  # one `Rules`


@kernel
def run_member(
    members: Members,
    member: int,
    examples: Bytes,
    votes: NDArray[np.float64],
    scales: Floats,
    scratch: Floats,
) -> None:
    """Test, then train, one member on `examples`, adding to `votes` unless that has no columns."""
    tree, detector = _tree(members, member), _detector(members, member)
    rules = rules_at(members.rules, 0)
    wants_votes = votes.shape[1] > 0
    for index in range(len(examples)):
        example = example_at(examples, index * examples.shape[1])
        label = example.label
        if example.is_blank or (label == NO_LABEL and not wants_votes):
            continue
        visit = visit_leaf(tree, find_leaf(tree, example), example, label, scales, scratch)
        if wants_votes:
            vote(tree, visit, scratch, votes[index])
        if label == NO_LABEL:
            continue
        weight = example.weight * draw_weight(members.weight_table, members.random_states, member)
        # As in MOA, ADWIN sees the error after learning, which scores better on drifting streams.
        if weight > 0.0:
            right = learn(tree, visit, example, label, weight, rules, scales, scratch)
        else:
            right = is_right(tree, visit)
        add_value(detector, 1.0 - right)


@kernel
def replace_worst_on_drift(members: Members, confidence: float) -> bool:
    """If any member's error has risen, start the member with the highest error afresh."""
    has_risen, worst, worst_error = False, 0, -1.0
    for member in range(len(members.trees)):
        detector = _detector(members, member)
        has_risen |= detect_rise(detector, confidence)
        if window_mean(detector) > worst_error:
            worst, worst_error = member, window_mean(detector)
    if has_risen:
        plant(_tree(members, worst))
        clear_bytes(_detector(members, worst), DETECTOR_BYTES)
    return has_risen


@inline
def _tree(members: Members, member: int) -> Tree:
    return tree_at(members.trees, member * members.trees.shape[1])


@inline
def _detector(members: Members, member: int) -> Detector:
    return detector_at(members.detectors, member * DETECTOR_BYTES)
