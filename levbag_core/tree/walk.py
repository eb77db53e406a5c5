"""Branches, and the way through them from the root to a leaf."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import (
    ABOVE,
    BELOW,
    EQUAL,
    UNORDERED,
    compare,
    keep_rolled,
    lowest_bit,
)
from levbag_core.compiled.records import Bytes, prefetch
from levbag_core.inputs.example import Example, example_of, is_category, values_of
from levbag_core.tree.layout import NO_LINK, NODE_BYTES, Node, Tree, node_at, root_of, stats_at
from levbag_core.tree.memory import add_node

_CACHE_LINE = 64
_PREFETCHED_LINES = 4  # of a `ClassStats`. The CPU goes on from there by itself.
_CACHED_BYTES = 16_384  # An ensemble of trees with fewer bytes of stats stays in cache.


@inline
def fork(tree: Tree, node: Node, column: int, cut: float) -> tuple[int, int]:
    """Give a node two empty children, and return them: for outside the cut, and for inside."""
    inside = add_node(tree)
    node.children, node.column, node.cut = add_node(tree), column, cut
    node.routes[UNORDERED] = node.routes[ABOVE] = 0
    node.routes[BELOW], node.routes[EQUAL] = 0 if is_category(column) else NODE_BYTES, NODE_BYTES
    return node.children, inside


@inline
def send_missing_inside(node: Node) -> None:
    node.routes[UNORDERED] = NODE_BYTES


@kernel
def find_leaves(
    tree: Tree, examples: Bytes, links: NDArray[np.int32], scratch: NDArray[np.int32]
) -> None:
    """Put the leaf of each of 1 to 64 examples in `links`, and bring its stats into cache.

    All of them go down together, a level at a time, so no step waits for the memory or the
    comparison of the one before. Those still walking are the bits of one word, because a list of
    them would be written at places that depend on those comparisons.
    """
    root = root_of(tree)
    for index in range(len(examples)):
        links[index] = root
    everyone = ~(-2 << (len(examples) - 1))  # the lowest bits, with no overflow at 64
    walking = everyone if node_at(tree, root).children != NO_LINK else 0
    while walking:
        waiting = walking
        while waiting:
            index = lowest_bit(waiting)
            waiting ^= 1 << index
            links[index] = link = _step(node_at(tree, links[index]), example_of(examples, index))
            walking ^= int(node_at(tree, link).children == NO_LINK) << index
    if tree.stats_end > _CACHED_BYTES:
        _prefetch_stats(tree, links[: len(examples)], scratch)


@inline
def _prefetch_stats(tree: Tree, leaves: NDArray[np.int32], links: NDArray[np.int32]) -> None:
    """Follow the lists of all the leaves together, as their examples went down."""
    walking = previous = 0
    for index in range(len(leaves)):
        keep_rolled()
        link = node_at(tree, leaves[index]).first_stats
        prefetch(stats_at(tree, link))
        walking |= int((link != previous) & (link != NO_LINK)) << index
        links[index] = previous = link
    while walking:
        waiting = walking
        while waiting:
            index = lowest_bit(waiting)
            waiting ^= 1 << index
            stats = stats_at(tree, links[index])
            for line in range(1, _PREFETCHED_LINES):
                prefetch(stats_at(stats, line * _CACHE_LINE))
            links[index] = link = stats.next
            prefetch(stats_at(tree, link))
            walking ^= int(link == NO_LINK) << index


@inline
def leaf_below(tree: Tree, link: int, example: Example) -> int:
    """Go on from a node, such as a leaf that has split since it was found."""
    while node_at(tree, link).children != NO_LINK:
        link = _step(node_at(tree, link), example)
    return link


@inline
def _step(node: Node, example: Example) -> int:
    # A table, because a branch here would be mispredicted half the time.
    route: int = node.routes[compare(values_of(example)[node.column], node.cut)]
    return node.children + route
