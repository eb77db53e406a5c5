"""The members: each takes a run of examples by itself, and then they meet to replace the worst."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.chance import next_bits
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import (
    Bytes,
    Flag,
    Floats,
    Int32,
    Record,
    clear_bytes,
    floats_at,
    locator,
)
from levbag_core.drift.adwin import (
    DETECTOR_BYTES,
    Detector,
    add_value,
    detect_rise,
    detector_at,
    window_mean,
)
from levbag_core.ensemble.codes import add_coded_votes, code_of
from levbag_core.ensemble.resampling import draw_weight, weight_by_mistake
from levbag_core.ensemble.votes import add_votes
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.presets import Resampling
from levbag_core.tree.layout import NOWHERE, Tree, node_at, rules_at, tree_at
from levbag_core.tree.leaves import is_right, learn, visit_leaf
from levbag_core.tree.memory import plant
from levbag_core.tree.subspace import View, is_current, project, redraw
from levbag_core.tree.walk import find_leaves, leaf_below


class Method(Record):
    """The choices of `Recipe` that a member acts on."""

    resampling: Int32
    has_output_codes: Flag
    draws_subspaces: Flag


_method_at = locator(Method)
_BY_MISTAKES = int(Resampling.MISTAKES)


class Members(NamedTuple):
    trees: Bytes  # [members, bytes]: a tree's region each
    detectors: Bytes  # a `Detector` each, of the member's errors
    random_states: NDArray[np.uint64]
    weight_table: NDArray[np.float32]
    rules: Bytes  # one `Rules`
    method: Bytes  # one `Method`
    code_keys: NDArray[np.uint64]


class Workspace(NamedTuple):
    """What a member needs during a run, and nobody needs after it."""

    scores: NDArray[np.float32]  # [classes, RUN_LENGTH], all -inf between members that vote
    links: NDArray[np.int32]  # [2, RUN_LENGTH]
    scratch: NDArray[np.float32]  # [SCRATCH_FLOATS]
    subspace: View


@kernel
def run_member(
    members: Members, member: int, examples: Bytes, scales: Floats, workspace: Workspace
) -> None:
    """Test, then train, one member on `examples`. Its answers go to the workspace's scores."""
    tree, detector = _tree(members, member), _detector(members, member)
    rules, scratch = rules_at(members.rules, 0), floats_at(workspace.scratch, 0)
    method, leaves, view = _method_at(members.method, 0), workspace.links[0], workspace.subspace
    find_leaves(tree, examples, leaves, workspace.links[1])
    for index in range(len(examples)):
        example = example_of(examples, index)
        if example.is_blank:
            continue
        label, leaf = example.label, leaf_below(tree, leaves[index], example)
        if method.has_output_codes and label != NO_LABEL:
            label = code_of(members.code_keys[member], label)
        seen, seen_scales = example, scales
        if method.draws_subspaces:
            if label != NO_LABEL and not is_current(tree, leaf, example):
                redraw(tree, leaf, example, next_bits(members.random_states, member))
            project(tree, leaf, example, scales, view)
            seen, seen_scales = example_of(view.example, 0), floats_at(view.scales, 0)
        visit = visit_leaf(tree, leaf, seen, label, seen_scales, workspace.scores[:, index])
        if label == NO_LABEL:
            continue
        weight = draw_weight(members.weight_table, members.random_states, member)
        if method.resampling == _BY_MISTAKES:
            weight = weight_by_mistake(weight, is_right(tree, visit), window_mean(detector))
        weight *= example.weight
        # As in MOA, ADWIN sees the error after learning, which scores better on drifting streams.
        if weight > 0.0:
            right = learn(tree, visit, seen, label, weight, rules, seen_scales, scratch)
        else:
            right = is_right(tree, visit)
        add_value(detector, 1.0 - right)
        if method.draws_subspaces and node_at(tree, leaf).children != NOWHERE:
            node_at(tree, leaf).column = view.columns[node_at(tree, leaf).column]


@inline
def cast_votes(
    members: Members,
    member: int,
    votes: NDArray[np.float32],
    scores: NDArray[np.float32],
    examples: int,
) -> None:
    """Add the answers that `run_member` left in `scores`."""
    if _method_at(members.method, 0).has_output_codes:
        add_coded_votes(votes, scores, examples, members.code_keys[member])
    else:
        add_votes(votes, scores, examples)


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
