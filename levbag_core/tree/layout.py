"""A tree's memory: one region, in which every link is a count of bytes from its start.

    | Tree | ClassStats, growing up ->      free      <- nodes, growing down | root |

A leaf is a node with a list of `ClassStats`, one for each class that it has seen. Each is followed
by its feature statistics: `Gaussians` for each group of eight numbers, then `slots` rows of eight
counts for each group of categories. One with no feature statistics is called bare. Each has its own
shape and widens when it next learns, so a new feature or class costs nothing until then.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import (
    CStruct,
    Flag,
    Float32,
    Float64,
    Floats,
    Int8,
    Int16,
    Int32,
    floats_at,
    locator,
)
from levbag_core.compiled.simd import LANES, StoredLanes

NO_LINK = 0  # The link to nothing. No record but the header is at the region's start.

_Routes = Annotated[NDArray[np.uint8], np.dtype((np.uint8, 4))]


class Tree(CStruct):
    """The header of a tree's region, which says how much of it is in use."""

    capacity: Int32  # bytes in the region
    stats_end: Int32
    nodes_start: Int32
    garbage: Int32  # bytes of released `ClassStats`, until the next compaction
    stats_count: Int32  # `ClassStats` in use
    activation_promise: Float32  # what an inactive leaf must reach to keep statistics again
    bare_size: Int32  # of a `ClassStats` without feature statistics


class Node(CStruct):
    """A leaf or a branch of a tree."""

    children: Int32  # NO_LINK in a leaf. The child for values outside, then the one for inside.
    column: Int32
    cut: Float32
    routes: _Routes  # for each way that a value can `compare` with `cut`, bytes after `children`
    depth: Int16
    is_inactive: Flag  # the leaf gave up its statistics to save memory
    has_feature_stats: Flag  # some `ClassStats` is not bare
    first_stats: Int32
    examples: Int32  # learned since the statistics were last aged
    promise: Float32  # recent weight that the majority class got wrong
    bayes_lead: Float64  # weight that naive Bayes got right, less that of the majority class
    untried_weight: Float64  # learned since the last attempt to split


class Branch(CStruct):
    """A `Node` that has children. Its split's figures replace fields that only a leaf uses."""

    children: Int32
    column: Int32
    cut: Float32
    routes: _Routes
    depth: Int16
    is_inactive: Flag
    has_feature_stats: Flag
    first_stats: Int32
    examples: Int32
    promise: Float32
    gain: Float64  # of the split, for each unit of the weight that reaches it
    inside_share: Float64  # of that weight


class ClassStats(CStruct):
    """What one leaf knows of one class. The feature statistics follow it in memory."""

    size: Int32  # in bytes, with the statistics
    leaf: Int32  # NO_LINK once released
    next: Int32
    label: Int16
    number_groups: Int16
    category_groups: Int16
    slots: Int8
    is_overdue: Flag  # inherited as a common class, and not seen at the leaf since
    log_weight: Float32
    weight: Float64  # with what the leaf inherited


class Gaussians(CStruct):
    """One class's values of eight numbers. Where the weight is 0 the rest means nothing."""

    weight: StoredLanes
    mean: StoredLanes
    variance: StoredLanes
    low: StoredLanes
    high: StoredLanes


class Rules(CStruct):
    """How a tree learns, and when a leaf splits. `Settings` and `Recipe` describe each."""

    grace_period: Float64
    split_confidence: Float64
    tie_threshold: Float64
    weight_scale: Float64
    min_gain: Float64
    min_leaf_weight: Float64
    l2_penalty: Float64
    max_depth: Int32
    max_leaves: Int32
    cuts: Int32
    criterion: Int32
    branch_per_value: Flag
    has_unit_range: Flag
    always_trusts_bayes: Flag


tree_at = locator(Tree)
node_at = locator(Node)
branch_at = locator(Branch)
stats_at = locator(ClassStats)
rules_at = locator(Rules)
_gaussians_at = locator(Gaussians)

STATS_START = 32  # `ClassStats` are multiples of this too, so no vector spans two cache lines.
STATS_BYTES = ClassStats.dtype.itemsize
GAUSSIANS_BYTES = Gaussians.dtype.itemsize
SLOT_BYTES = 4 * LANES
RULES_BYTES = Rules.dtype.itemsize
NODE_BYTES = Node.dtype.itemsize
MAX_CLASSES = 2**15 - 1
MAX_FEATURES = LANES * (2**15 - 1)


@inline
def root_of(tree: Tree) -> int:
    return tree.capacity - NODE_BYTES


@inline
def may_split(tree: Tree, leaf: Node, rules: Rules, branches: int) -> bool:
    """Whether the limits on depth and leaves allow a leaf so many branches."""
    leaves = ((tree.capacity - tree.nodes_start) // NODE_BYTES + 1) // 2
    return leaf.depth < rules.max_depth and leaves + branches - 1 <= rules.max_leaves


@inline
def gaussians_of(stats: ClassStats, group: int) -> Gaussians:
    return _gaussians_at(stats, STATS_BYTES + group * GAUSSIANS_BYTES)


@inline
def counts_of(stats: ClassStats, group: int) -> Floats:
    """The weights of a group of categories, at `slot * LANES + lane`."""
    start = STATS_BYTES + stats.number_groups * GAUSSIANS_BYTES
    return floats_at(stats, start + group * stats.slots * SLOT_BYTES)


@inline
def stats_size(number_groups: int, category_groups: int, slots: int) -> int:
    return STATS_BYTES + number_groups * GAUSSIANS_BYTES + category_groups * slots * SLOT_BYTES
