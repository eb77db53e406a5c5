"""Moving a saved tree to a region of another size. Nodes lie at the end, so links to them shift."""

import numpy as np

from levbag_core.compiled.records import Bytes
from levbag_core.tree.layout import NO_LINK, STATS_START, ClassStats, Node, Tree


def moved(header: Bytes, stats: Bytes, nodes: Bytes, capacity: int) -> tuple[Bytes, Bytes, Bytes]:
    """Copies of a tree's three parts, for a region of `capacity` bytes that can hold them."""
    header, stats, nodes = header.copy(), stats.copy(), nodes.copy()
    tree, records = header[: Tree.dtype.itemsize].view(Tree.dtype), nodes.view(Node.dtype)
    shift = capacity - int(tree["capacity"][0])
    tree["capacity"] += shift
    tree["nodes_start"] += shift
    records["children"][records["children"] != NO_LINK] += shift
    # Every `ClassStats` starts at a multiple of a bare one's size.
    cells, links = stats.view(ClassStats.dtype), records["first_stats"]
    while (links := links[links != NO_LINK]).size:
        index = (links - STATS_START) // np.int32(ClassStats.dtype.itemsize)
        cells["leaf"][index] += shift
        links = cells["next"][index]
    return header, stats, nodes
