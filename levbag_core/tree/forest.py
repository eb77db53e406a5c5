"""A model's trees as Python holds them: a region of the same size for each."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts, reserve
from levbag_core.tree.layout import NO_LINK, NODE_BYTES, STATS_START, Branch, Tree

# The TLB is the CPU's cache of pages' addresses. Pages compete for room in it if their numbers are
# equal modulo `_TLB_SETS`.
_PAGE, _TLB_SETS = 4096, 256
_STAGGER = 99  # pages: about 0.38 of `_TLB_SETS`, the golden section, which spreads trees evenly
_LEAST_STAGGERED = 8 * 2**20  # A gap is up to 1 MiB, and takes memory where all pages are huge.


class Forest:
    """The memory of an engine's trees. Each tree starts as one empty leaf."""

    def __init__(self, count: int, tree_bytes: int, bare_size: int) -> None:
        self.regions = reserve(count, _staggered(tree_bytes))
        self._headers = self.regions[:, : Tree.dtype.itemsize].view(Tree.dtype)[:, 0]
        self._root, self._end, self._bare_size = tree_bytes - NODE_BYTES, tree_bytes, bare_size
        self.reset(np.arange(count))

    def reset(self, trees: NDArray[np.intp]) -> None:
        self.regions[trees, :STATS_START] = self.regions[trees, self._root : self._end] = 0
        self._headers["capacity"][trees] = self._end
        self._headers["stats_end"][trees] = STATS_START
        self._headers["nodes_start"][trees] = self._root
        self._headers["bare_size"][trees] = self._bare_size

    def unsplit(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._headers["nodes_start"] == self._root)

    def parts(self) -> Parts:
        stats_end, nodes_start = self._headers["stats_end"], self._headers["nodes_start"]
        for tree, region in enumerate(self.regions):
            yield f"tree{tree}.header", region[:STATS_START]
            yield f"tree{tree}.tallies", region[STATS_START : stats_end[tree]]
            yield f"tree{tree}.nodes", region[nodes_start[tree] : self._end]

    def column_gains(self, columns: int) -> NDArray[np.float64]:
        """For each column, the sum of its splits' gains, each times its share of the stream."""
        gains = np.zeros(columns)
        for region, start in zip(self.regions, self._headers["nodes_start"], strict=True):
            nodes = region[start : self._end].view(Branch.dtype)
            level, shares = nodes[-1:], np.ones(1)
            while (is_branch := level["children"] != NO_LINK).any():
                level, shares = level[is_branch], shares[is_branch]
                np.add.at(gains, level["column"], shares * level["gain"])
                outside = (level["children"] - start) // NODE_BYTES
                inside_shares = shares * level["inside_share"]
                level = nodes[np.concatenate([outside, outside + 1])]
                shares = np.concatenate([shares - inside_shares, inside_shares])
        return gains


def _staggered(tree_bytes: int) -> int:
    """The bytes from one region's start to the next's, with a gap that is never written.

    A large region's pages in use lie at its two ends. Were regions a round number of pages apart,
    those of all trees would compete for the same small part of the TLB.
    """
    if tree_bytes < _LEAST_STAGGERED:
        return tree_bytes
    return tree_bytes + _PAGE * ((_STAGGER - tree_bytes // _PAGE) % _TLB_SETS)
