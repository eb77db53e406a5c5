"""Allocation inside a tree's region, and what gives way when it is full.

Tallies are appended, and slid together when enough of them have been released. When that is not
enough, the least promising leaves go dormant: they keep their class weights and lose the rest.
"""

import math

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Floats, clear_bytes, move_bytes
from levbag_core.tree.layout import (
    NODE_BYTES,
    NOWHERE,
    TALLIES_START,
    Node,
    Tally,
    Tree,
    node_at,
    tally_at,
)

PROMISE_RANKS = 64  # Promise is ranked by its power of two, about 1.
_GARBAGE_SHARE = 4  # Compact when a quarter of the tallies' bytes are garbage.
_HEADROOM_SHARE = 8  # Free an eighth of the region at a time, so that it is rarely needed.


@kernel
def plant(tree: Tree) -> None:
    """Make the tree one empty leaf."""
    capacity, bare_size = tree.capacity, tree.bare_size
    clear_bytes(tree, TALLIES_START)
    tree.capacity = tree.nodes_start = capacity
    tree.tallies_end, tree.bare_size = TALLIES_START, bare_size
    add_node(tree)


@inline
def add_node(tree: Tree) -> int:
    """Add an empty leaf just below the last one. There must be room."""
    tree.nodes_start -= NODE_BYTES
    clear_bytes(node_at(tree, tree.nodes_start), NODE_BYTES)
    return tree.nodes_start


@kernel
def add_tally(tree: Tree, leaf_link: int, label: int, size: int) -> int:
    """Put a tally of zeros at the head of a leaf's list. There must be room."""
    link, leaf = tree.tallies_end, node_at(tree, leaf_link)
    tree.tallies_end += size
    tree.tallies += 1
    tally = tally_at(tree, link)
    clear_bytes(tally, size)
    tally.size, tally.leaf, tally.label = size, leaf_link, label
    tally.next, leaf.first_tally = leaf.first_tally, link
    return link


@kernel
def release_tally(tree: Tree, link: int) -> None:
    tally = tally_at(tree, link)
    _relink(tree, tally, link, tally.next)
    tally.leaf = NOWHERE
    tree.garbage += tally.size
    tree.tallies -= 1


@inline
def can_branch(tree: Tree, size: int) -> bool:
    """Whether `size` more bytes of nodes and bare tallies leave half the region for statistics."""
    skeleton = tree.capacity - tree.nodes_start + tree.tallies * tree.bare_size
    return skeleton + size <= tree.capacity // 2


@kernel
def make_room(tree: Tree, size: int, scratch: Floats) -> bool:
    """Try to have `size` bytes free. This may move every tally, and make any leaf dormant."""
    if _free_bytes(tree) < size:
        shortfall = size + tree.capacity // _HEADROOM_SHARE - _free_bytes(tree) - tree.garbage
        skeleton = TALLIES_START + tree.tallies * tree.bare_size
        if shortfall > 0 and tree.tallies_end - tree.garbage > skeleton:
            _retire_leaves(tree, shortfall, scratch)
    is_cluttered = tree.garbage > tree.tallies_end // _GARBAGE_SHARE
    if is_cluttered or (_free_bytes(tree) < size and tree.garbage > 0):
        _compact(tree)
    return _free_bytes(tree) >= size


@inline
def _free_bytes(tree: Tree) -> int:
    return tree.nodes_start - tree.tallies_end


@kernel
def _retire_leaves(tree: Tree, wanted: int, bytes_by_rank: Floats) -> None:
    """Release about `wanted` bytes of statistics, from the least promising leaves."""
    clear_bytes(bytes_by_rank, 4 * PROMISE_RANKS)
    link = TALLIES_START
    while link < tree.tallies_end:
        tally = tally_at(tree, link)
        if tally.leaf != NOWHERE:
            bytes_by_rank[_rank(node_at(tree, tally.leaf))] += tally.size - tree.bare_size
        link += tally.size
    last_rank = 0
    while last_rank < PROMISE_RANKS - 1 and bytes_by_rank[last_rank] < wanted:
        wanted -= int(bytes_by_rank[last_rank])
        last_rank += 1
    tree.waking_promise = 0.0
    for link in range(tree.capacity - NODE_BYTES, tree.nodes_start - 1, -NODE_BYTES):
        leaf = node_at(tree, link)
        if leaf.children == NOWHERE and not leaf.is_dormant:
            rank = _rank(leaf)
            if rank < last_rank or (rank == last_rank and wanted > 0):
                tree.waking_promise = max(tree.waking_promise, 2.0 * leaf.promise)
                released = _strip(tree, leaf)
                wanted -= released if rank == last_rank else 0
        leaf.promise *= 0.9  # Old mistakes fade, so that leaves left behind by a drift give way.


@inline
def _rank(leaf: Node) -> int:
    power = math.log2(max(leaf.promise, 1e-30))
    return min(max(int(power + PROMISE_RANKS // 2), 0), PROMISE_RANKS - 1)


@inline
def _strip(tree: Tree, leaf: Node) -> int:
    """Make a leaf dormant, and return the bytes released."""
    leaf.is_dormant, leaf.has_statistics = True, False
    leaf.promise = leaf.bayes_lead = leaf.untried_weight = 0.0
    return drop_statistics(tree, leaf)


@inline
def drop_statistics(tree: Tree, leaf: Node) -> int:
    """Leave a leaf only its class weights, and return the bytes released."""
    released, link = 0, leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        if tally.size > tree.bare_size:
            remains = tally_at(tree, link + tree.bare_size)
            remains.size, remains.leaf = tally.size - tree.bare_size, NOWHERE
            released += remains.size
            tally.size = tree.bare_size
            tally.number_groups = tally.category_groups = tally.slots = 0
        link = tally.next
    tree.garbage += released
    return released


@kernel
def _compact(tree: Tree) -> None:
    source = target = TALLIES_START
    while source < tree.tallies_end:
        tally = tally_at(tree, source)
        size = tally.size
        if tally.leaf != NOWHERE:
            if target != source:
                _relink(tree, tally, source, target)
                move_bytes(tally_at(tree, target), tally, size)
            target += size
        source += size
    tree.tallies_end, tree.garbage = target, 0


@inline
def _relink(tree: Tree, tally: Tally, old: int, new: int) -> None:
    """Redirect the one link that leads to `tally`."""
    leaf = node_at(tree, tally.leaf)
    if leaf.first_tally == old:
        leaf.first_tally = new
        return
    before = tally_at(tree, leaf.first_tally)
    while before.next != old:
        before = tally_at(tree, before.next)
    before.next = new
