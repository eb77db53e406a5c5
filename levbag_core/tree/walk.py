"""Branches, and the way through them from the root to a leaf."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import Bytes, prefetch
from levbag_core.inputs.example import Example, example_of, is_category, values_of
from levbag_core.tree.layout import NO_LINK, NODE_BYTES, Node, Tree, node_at, root_of, stats_at
from levbag_core.tree.memory import add_node

# A value compares with a node's cut in one of four ways. Each has a byte in the node's `routes`:
# the distance from the first child to the one that it leads to. These lead to the second.
MISSING, BELOW, ABOVE, EQUAL = (NODE_BYTES << 8 * comparison for comparison in range(4))


@inline
def fork(tree: Tree, node: Node, column: int, cut: float) -> tuple[int, int]:
    """Give a node two empty children, and return them: for outside the cut, and for inside."""
    inside = add_node(tree)
    node.children, node.column, node.cut = add_node(tree), column, cut
    node.routes = EQUAL if is_category(column) else EQUAL | BELOW
    return node.children, inside


@inline
def find_leaves(
    tree: Tree, examples: Bytes, links: NDArray[np.int32], walking: NDArray[np.int32]
) -> None:
    """Put each example's leaf in `links`, with `walking` as scratch.

    All of them go down together, a level at a time, so no step waits for the memory or the
    comparison of the one before.
    """
    for index in range(len(examples)):
        links[index], walking[index] = root_of(tree), index
    count = len(examples) if node_at(tree, root_of(tree)).children != NO_LINK else 0
    while count > 0:
        remaining = 0
        for position in range(count):
            keep_rolled()
            walker = np.uint32(walking[position])  # Unsigned, an index needs no check for wrapping.
            link = _step(node_at(tree, links[walker]), example_of(examples, int(walker)))
            links[walker], walking[np.uint32(remaining)] = link, walker
            remaining += node_at(tree, link).children != NO_LINK
        count = remaining
    for index in range(len(examples)):
        keep_rolled()
        prefetch(stats_at(tree, node_at(tree, links[index]).first_stats))


@inline
def leaf_below(tree: Tree, link: int, example: Example) -> int:
    """Go on from a node, such as a leaf that has split since it was found."""
    while node_at(tree, link).children != NO_LINK:
        link = _step(node_at(tree, link), example)
    return link


@inline
def _step(node: Node, example: Example) -> int:
    # Arithmetic, because a branch here would be mispredicted half the time.
    value = values_of(example)[node.column]
    comparison = int(value <= node.cut) + 2 * int(value >= node.cut)
    return node.children + (node.routes >> 8 * comparison & 0xFF)
