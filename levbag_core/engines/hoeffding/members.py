"""The members: each takes a run of examples by itself."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.random import STRIDE, bits_at
from levbag_core.compiled.records import (
    Bytes,
    CStruct,
    Flag,
    Float64,
    Floats,
    Int32,
    UInt64,
    floats_at,
    locator,
)
from levbag_core.drift.adwin import (
    DETECTOR_BYTES,
    Detector,
    add_value,
    detector_at,
    window_mean,
)
from levbag_core.engines.hoeffding.output_codes import code_of, decode
from levbag_core.engines.hoeffding.vote_weights import VoteWeights
from levbag_core.engines.resampling import draw_weight, weight_by_mistake
from levbag_core.engines.votes import RUN_LENGTH, clear, softmax
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.presets import Resampling
from levbag_core.tree.layout import NO_LINK, RULES_BYTES, Tree, node_at, rules_at, stats_at, tree_at
from levbag_core.tree.leaves import is_right, learn, score_leaf, scratch_floats
from levbag_core.tree.statistics import cancel
from levbag_core.tree.subspace import SubspaceView, is_current, new_view, project, redraw
from levbag_core.tree.walk import find_leaves, leaf_below


class MemberOptions(CStruct):
    """The choices of `Recipe` that decide how every member learns."""

    resampling: Int32
    has_output_codes: Flag
    draws_subspaces: Flag
    boosts_mistakes: Flag
    negative_weights: Int32
    learning_rate: Float64


class Member(CStruct):
    """One member's state, apart from its tree and its drift detector."""

    random_state: UInt64
    code_key: UInt64
    seen_weight: Float64  # see `adaboost`
    missed_weight: Float64
    first_classes: Int32  # how many there were when its code was settled
    profile: Int32
    has_risen: Flag  # its error, as of the latest sync point


options_at = locator(MemberOptions)
_member_at = locator(Member)
MEMBER_BYTES = Member.dtype.itemsize
_BY_MISTAKES = int(Resampling.MISTAKES)
_LOOKAHEAD = 2  # examples between a leaf's prefetch and its use


class Members(NamedTuple):
    """The arrays that hold all members of an ensemble."""

    trees: Bytes  # [members, bytes]: a tree's region each
    states: Bytes  # a `Member` each
    detectors: Bytes  # a `Detector` each, of the member's errors
    rules: Bytes  # a `Rules` each
    weight_table: NDArray[np.float32]
    options: Bytes  # one `MemberOptions`
    vote_weights: VoteWeights
    turnover: NDArray[np.float64]  # by profile: see `drift_reset`


class Workspace(NamedTuple):
    """One thread's scratch memory for running a member."""

    leaves: NDArray[np.int32]  # [RUN_LENGTH]
    scratch: NDArray[np.float32]
    subspace: SubspaceView


def new_workspace(features: int, classes: int) -> Workspace:
    scratch = np.empty(max(scratch_floats(classes), RUN_LENGTH), np.float32)
    return Workspace(np.empty(RUN_LENGTH, np.int32), scratch, new_view(features))


@inline
def run_member(
    members: Members,
    member: int,
    examples: Bytes,
    columns: NDArray[np.float32],
    scales: Floats,
    answers: NDArray[np.float32],
    classes: int,
    workspace: Workspace,
) -> None:
    """Test, then train, one member on `examples`, and fill in its `answers`."""
    tree, state = tree_of(members, member), state_of(members, member)
    detector, rules = detector_of(members, member), rules_at(members.rules, member * RULES_BYTES)
    options, scratch = options_at(members.options, 0), floats_at(workspace.scratch, 0)
    leaves, view, random_state = workspace.leaves, workspace.subspace, state.random_state
    clear(answers, len(examples), -math.inf)
    find_leaves(tree, examples, columns, leaves, scratch)
    for index in range(len(examples)):
        example = example_of(examples, index)
        if example.is_blank:
            continue
        label, leaf = example.label, leaf_below(tree, leaves[index], example)
        if options.has_output_codes and label != NO_LABEL:
            label = code_of(state.code_key, state.first_classes, label)
        seen, seen_scales = example, scales
        if options.draws_subspaces:
            if label != NO_LABEL and not is_current(tree, leaf, example):
                random_state += STRIDE
                redraw(tree, leaf, example, bits_at(random_state, 0))
            project(tree, leaf, example, scales, view)
            seen, seen_scales = example_of(view.example, 0), floats_at(view.scales, 0)
        upcoming = node_at(tree, leaves[min(index + _LOOKAHEAD, len(examples) - 1)]).first_stats
        scores = answers[:, index]
        scored = score_leaf(tree, leaf, upcoming, seen, label, seen_scales, scores, scratch)
        if label == NO_LABEL:
            continue
        random_state += STRIDE
        weight = draw_weight(members.weight_table, bits_at(random_state, 0))
        if options.resampling == _BY_MISTAKES:
            weight = weight_by_mistake(weight, is_right(tree, scored), window_mean(detector))
        weight *= example.weight * rules.weight_scale
        # As in MOA, ADWIN sees the error after learning, which scores better on drifting streams.
        if weight > 0.0:
            right = learn(tree, scored, seen, label, weight, rules, seen_scales, scratch)
        else:
            right = is_right(tree, scored)
            if weight < 0.0 and scored.stats != NO_LINK:
                cancel(stats_at(tree, scored.stats), seen, -weight)
        add_value(detector, 1.0 - right)
        if options.draws_subspaces and node_at(tree, leaf).children != NO_LINK:
            node_at(tree, leaf).column = view.columns[node_at(tree, leaf).column]
    state.random_state = random_state
    if options.has_output_codes:
        decode(answers, classes, len(examples), state.code_key, state.first_classes)
    else:
        softmax(answers, len(examples))


@inline
def state_of(members: Members, member: int) -> Member:
    return _member_at(members.states, member * MEMBER_BYTES)


@inline
def tree_of(members: Members, member: int) -> Tree:
    return tree_at(members.trees, member * members.trees.shape[1])


@inline
def detector_of(members: Members, member: int) -> Detector:
    return detector_at(members.detectors, member * DETECTOR_BYTES)
