"""The nodes that rows pass on their way down a tree."""

import numpy as np
from scipy.sparse import csr_matrix

from gputree.model.ragged import offsets
from gputree.model.tree import Tree


def node_depths(tree: Tree) -> np.ndarray:
    """Counting the root as 1."""
    sizes = [layer.stop - layer.start for layer in tree.layers]
    return np.repeat(np.arange(1, len(sizes) + 1), sizes)


def path_matrix(tree: Tree, node: np.ndarray) -> csr_matrix:
    """(rows, nodes), with a 1 from the root down to each row's `node`."""
    starts = offsets(node_depths(tree)[node])
    path, place = np.empty(starts[-1], np.int64), starts[1:] - 1
    while len(node):
        path[place] = node
        below_root = node > 0
        node, place = tree.parent[node[below_root]], place[below_root] - 1
    return csr_matrix((np.ones(len(path), np.int64), path, starts), (len(starts) - 1, tree.n_nodes))
