"""Allocation inside a tree's region, and what is dropped when it is full.

`ClassStats` are appended, and compacted when enough of them have been released. When that is not
enough, the least promising leaves become inactive: they keep their class weights and lose the rest.
"""

import math

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Floats, clear_bytes, move_bytes
from levbag_core.tree.layout import (
    NO_LINK,
    NODE_BYTES,
    STATS_START,
    ClassStats,
    Node,
    Tree,
    node_at,
    stats_at,
)

PROMISE_RANKS = 64  # Promise is ranked by its power of two, about 1.
_GARBAGE_SHARE = 4  # Compact when a quarter of the stats' bytes are garbage.
_HEADROOM_SHARE = 8  # Free an eighth of the region at a time, so that it is rarely needed.


@kernel
def reset_tree(tree: Tree) -> None:
    """Make the tree one empty leaf."""
    capacity, bare_size = tree.capacity, tree.bare_size
    clear_bytes(tree, STATS_START)
    tree.capacity = tree.nodes_start = capacity
    tree.stats_end, tree.bare_size = STATS_START, bare_size
    add_node(tree)


@inline
def add_node(tree: Tree) -> int:
    """Add an empty leaf just below the last one. There must be room."""
    tree.nodes_start -= NODE_BYTES
    clear_bytes(node_at(tree, tree.nodes_start), NODE_BYTES)
    return tree.nodes_start


@kernel
def add_stats(tree: Tree, leaf_link: int, label: int, size: int) -> int:
    """Put a `ClassStats` of zeros at the head of a leaf's list. There must be room."""
    link, leaf = tree.stats_end, node_at(tree, leaf_link)
    tree.stats_end += size
    tree.stats_count += 1
    stats = stats_at(tree, link)
    clear_bytes(stats, size)
    stats.size, stats.leaf, stats.label = size, leaf_link, label
    stats.next, leaf.first_stats = leaf.first_stats, link
    return link


@kernel
def release_stats(tree: Tree, link: int) -> None:
    stats = stats_at(tree, link)
    _relink(tree, stats, link, stats.next)
    stats.leaf = NO_LINK
    tree.garbage += stats.size
    tree.stats_count -= 1


@inline
def can_branch(tree: Tree, size: int) -> bool:
    """Whether `size` more bytes of nodes and bare stats leave half the region for the rest."""
    bare_bytes = tree.capacity - tree.nodes_start + tree.stats_count * tree.bare_size
    return bare_bytes + size <= tree.capacity // 2


@kernel
def make_room(tree: Tree, size: int, scratch: Floats) -> bool:
    """Try to have `size` bytes free. This may move every `ClassStats`, and deactivate any leaf."""
    if _free_bytes(tree) < size:
        shortfall = size + tree.capacity // _HEADROOM_SHARE - _free_bytes(tree) - tree.garbage
        bare_bytes = STATS_START + tree.stats_count * tree.bare_size
        if shortfall > 0 and tree.stats_end - tree.garbage > bare_bytes:
            _deactivate_leaves(tree, shortfall, scratch)
    is_fragmented = tree.garbage > tree.stats_end // _GARBAGE_SHARE
    if is_fragmented or (_free_bytes(tree) < size and tree.garbage > 0):
        _compact(tree)
    return _free_bytes(tree) >= size


@inline
def _free_bytes(tree: Tree) -> int:
    return tree.nodes_start - tree.stats_end


@kernel
def _deactivate_leaves(tree: Tree, wanted: int, bytes_by_rank: Floats) -> None:
    """Release about `wanted` bytes of statistics, from the least promising leaves."""
    clear_bytes(bytes_by_rank, 4 * PROMISE_RANKS)
    link = STATS_START
    while link < tree.stats_end:
        stats = stats_at(tree, link)
        if stats.leaf != NO_LINK:
            bytes_by_rank[_rank(node_at(tree, stats.leaf))] += stats.size - tree.bare_size
        link += stats.size
    last_rank = 0
    while last_rank < PROMISE_RANKS - 1 and bytes_by_rank[last_rank] < wanted:
        wanted -= int(bytes_by_rank[last_rank])
        last_rank += 1
    tree.activation_promise = 0.0
    for link in range(tree.capacity - NODE_BYTES, tree.nodes_start - 1, -NODE_BYTES):
        leaf = node_at(tree, link)
        if leaf.children == NO_LINK and not leaf.is_inactive:
            rank = _rank(leaf)
            if rank < last_rank or (rank == last_rank and wanted > 0):
                tree.activation_promise = max(tree.activation_promise, 2.0 * leaf.promise)
                released = _deactivate(tree, leaf)
                wanted -= released if rank == last_rank else 0
        leaf.promise *= 0.9  # Old mistakes fade, so that leaves left behind by a drift rank lower.


@inline
def _rank(leaf: Node) -> int:
    power = math.log2(max(leaf.promise, 1e-30))
    return min(max(int(power + PROMISE_RANKS // 2), 0), PROMISE_RANKS - 1)


@inline
def _deactivate(tree: Tree, leaf: Node) -> int:
    """Make a leaf inactive, and return the bytes released."""
    leaf.is_inactive, leaf.has_feature_stats = True, False
    leaf.promise = leaf.bayes_lead = leaf.untried_weight = 0.0
    return drop_feature_stats(tree, leaf)


@inline
def drop_feature_stats(tree: Tree, leaf: Node) -> int:
    """Leave a leaf only its class weights, and return the bytes released."""
    released, link = 0, leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        if stats.size > tree.bare_size:
            remains = stats_at(tree, link + tree.bare_size)
            remains.size, remains.leaf = stats.size - tree.bare_size, NO_LINK
            released += remains.size
            stats.size = tree.bare_size
            stats.number_groups = stats.category_groups = stats.slots = 0
        link = stats.next
    tree.garbage += released
    return released


@kernel
def _compact(tree: Tree) -> None:
    source = target = STATS_START
    while source < tree.stats_end:
        stats = stats_at(tree, source)
        size = stats.size
        if stats.leaf != NO_LINK:
            if target != source:
                _relink(tree, stats, source, target)
                move_bytes(stats_at(tree, target), stats, size)
            target += size
        source += size
    tree.stats_end, tree.garbage = target, 0


@inline
def _relink(tree: Tree, stats: ClassStats, old: int, new: int) -> None:
    """Redirect the one link that leads to `stats`."""
    leaf = node_at(tree, stats.leaf)
    if leaf.first_stats == old:
        leaf.first_stats = new
        return
    before = stats_at(tree, leaf.first_stats)
    while before.next != old:
        before = stats_at(tree, before.next)
    before.next = new
