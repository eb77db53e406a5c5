"""The members: each takes a run of examples by itself, and then they meet to replace the worst."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes, Floats, clear_bytes, floats_at
from levbag_core.drift.adwin import (
    DETECTOR_BYTES,
    Detector,
    add_value,
    detect_rise,
    detector_at,
    window_mean,
)
from levbag_core.ensemble.resampling import draw_weight
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.tree.layout import Tree, rules_at, tree_at
from levbag_core.tree.leaves import is_right, learn, visit_leaf
from levbag_core.tree.memory import plant
from levbag_core.tree.walk import find_leaves, leaf_below


class Members(NamedTuple):
    trees: Bytes  # [members, bytes]: a tree's region each
    detectors: Bytes  # a `Detector` each, of the member's errors
    random_states: NDArray[np.uint64]
    weight_table: NDArray[np.float32]
    rules: Bytes  # one `Rules`


class Workspace(NamedTuple):
    """What a member needs during a run, and nobody needs after it."""

    scores: NDArray[np.float32]  # [classes, RUN_LENGTH], all -inf between members that vote
    links: NDArray[np.int32]  # [2, RUN_LENGTH]
    scratch: NDArray[np.float32]  # [SCRATCH_FLOATS]


@kernel
def run_member(
    members: Members, member: int, examples: Bytes, scales: Floats, workspace: Workspace
) -> None:
    """Test, then train, one member on `examples`. Its answers go to the workspace's scores."""
    tree, detector = _tree(members, member), _detector(members, member)
    rules, scratch = rules_at(members.rules, 0), floats_at(workspace.scratch, 0)
    leaves = workspace.links[0]
    find_leaves(tree, examples, leaves, workspace.links[1])
    for index in range(len(examples)):
        example = example_of(examples, index)
        if example.is_blank:
            continue
        label, leaf = example.label, leaf_below(tree, leaves[index], example)
        visit = visit_leaf(tree, leaf, example, label, scales, workspace.scores[:, index])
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
