"""Moving a saved tree to a region of another size. Nodes lie at the end, so links to them shift."""

import numpy as np

from levbag_core.compiled.records import Bytes
from levbag_core.tree.layout import NOWHERE, TALLIES_START, Node, Tally, Tree


def moved(header: Bytes, tallies: Bytes, nodes: Bytes, capacity: int) -> tuple[Bytes, Bytes, Bytes]:
    """Copies of a tree's three parts, for a region of `capacity` bytes that can hold them."""
    header, tallies, nodes = header.copy(), tallies.copy(), nodes.copy()
    tree, records = header[: Tree.dtype.itemsize].view(Tree.dtype), nodes.view(Node.dtype)
    shift = capacity - int(tree["capacity"][0])
    tree["capacity"] += shift
    tree["nodes_start"] += shift
    records["children"][records["children"] != NOWHERE] += shift
    # Every tally starts at a multiple of a bare tally's size.
    cells, links = tallies.view(Tally.dtype), records["first_tally"]
    while (links := links[links != NOWHERE]).size:
        index = (links - TALLIES_START) // np.int32(Tally.dtype.itemsize)
        cells["leaf"][index] += shift
        links = cells["next"][index]
    return header, tallies, nodes
