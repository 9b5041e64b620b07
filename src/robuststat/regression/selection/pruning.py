"""Every pruned subtree of a decision tree, from one fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from robuststat.regression.batch import Floats


@dataclass(frozen=True)
class Subtree:
    """Predicts as the whole tree would after a refit with some `ccp_alpha`."""

    whole: Any
    ends_at: NDArray[np.intp]  # for each node, the subtree's leaf above it, or else itself
    leaves: int

    def get_n_leaves(self) -> int:
        return self.leaves

    def predict(self, X: Any) -> Any:
        values = self.whole.tree_.value[self.ends_at[self.whole.apply(X)], 0]
        return self.whole.classes_[values.argmax(axis=1)] if is_classifier(self.whole) else values[:, 0]


def subtrees(whole: Any, alphas: Floats) -> list[Subtree]:
    """Return, for each alpha, the smallest subtree of least ``impurity + alpha * leaves``."""
    tree = whole.tree_
    left, right = tree.children_left, tree.children_right
    levels, nodes = [], np.zeros(1, np.intp)
    while (nodes := nodes[left[nodes] >= 0]).size:
        levels.append(nodes)
        nodes = np.r_[left[nodes], right[nodes]]

    risk = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    cost = risk[:, None] + alphas
    leaves, splits = np.ones(cost.shape, np.intp), np.zeros(cost.shape, bool)
    for nodes in reversed(levels):
        below = cost[left[nodes]] + cost[right[nodes]]
        splits[nodes] = better = (below < cost[nodes]) | (alphas == 0)
        cost[nodes] = np.where(better, below, cost[nodes])
        leaves[nodes] = np.where(better, leaves[left[nodes]] + leaves[right[nodes]], 1)
    ends_at = np.zeros(cost.shape, np.intp)
    for nodes in levels:
        for children in (left[nodes], right[nodes]):
            ends_at[children] = np.where(splits[nodes], children[:, None], ends_at[nodes])
            splits[children] &= splits[nodes]
    return [Subtree(whole, ends, int(count)) for ends, count in zip(ends_at.T, leaves[0], strict=True)]
