"""A sum of trees in SQL. All trees are walked together, one depth in each step.

Nested CASEs would overflow SQLite's parser, and take minutes to plan. So a tree's column holds the row's node
as one whole number, with the node's test in it, and the next node is picked from those of the next depth.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pusu.evidence.description import TreeSum
from pusu.export.sql.dialects import Dialect
from pusu.export.sql.syntax import Calculation, Step, case, chain, kept

# From its lowest bits, a node's number holds its place in its tree, and its test's low, high and column. All
# count from 1, and a leaf has no test.
_PLACE_BITS, _FIELD_BITS = 18, 8
_LOW, _HIGH, _COLUMN = (_PLACE_BITS + at * _FIELD_BITS for at in range(3))
_NO_LEVEL = 2**_FIELD_BITS
_ROUNDING = 1e-9  # the width of the range in which all the trees' rounding errors add up, in log odds


def tree_sum(sql: Dialect, trees: TreeSum, levels: Sequence[str], name: str) -> Calculation:
    """`levels` are the row's on each axis, or NULL. The columns that it makes begin with `name`."""
    row = f"{name}_levels"  # one character for each axis
    letters = [f"{sql.character}(coalesce({level} + 1, {_NO_LEVEL}))" for level in levels]
    walks = {f"{name}_{at + 1}": _Tree(trees, root) for at, root in enumerate(trees.roots.tolist())}
    moves = {node: tree.moves(sql, node, row) for node, tree in walks.items()}
    steps: list[Step] = [{row: chain("||", letters)} | {node: own[0] for node, own in moves.items()}]
    for depth in range(1, max(map(len, moves.values()))):
        steps.append(
            kept(row) | {node: own[depth] if depth < len(own) else node for node, own in moves.items()}
        )
    steps.append({node: _place(node) for node in walks})

    # Only differences between classes matter, and whole numbers are the shortest to write.
    unit = _ROUNDING / len(walks)
    units = np.rint((trees.evidence - trees.evidence[:, :1]) / unit).astype(np.int64)
    terms = []
    for own in units.T:
        picks = [
            sql.pick_whole(own[tree.by_place].tolist(), node) for node, tree in walks.items() if own.any()
        ]
        terms.append([f"{chain('+', picks)} * {sql.number(unit)}"] if picks else [])
    return Calculation(steps, terms)


class _Tree:
    def __init__(self, trees: TreeSum, root: int) -> None:
        self._trees, self._depths = trees, [np.array([root])]
        while len(firsts := trees.children[self._splits(self._depths[-1])]):
            self._depths.append(np.column_stack([firsts, firsts + 1]).ravel())
        # Splits come first, so that a split's place also says where its children are in their depth.
        nodes = np.concatenate(self._depths)
        order = np.argsort(trees.children[nodes] == nodes, kind="stable")
        self.by_place, places = nodes[order], np.argsort(order) + 1
        tests = sum(
            field[nodes] + 1 << shift
            for field, shift in ((trees.low, _LOW), (trees.high, _HIGH), (trees.column, _COLUMN))
        )
        self._numbers = places + np.where(trees.children[nodes] == nodes, 0, tests)

    def moves(self, sql: Dialect, node: str, row: str) -> list[str]:
        """For each depth, the row's node there from its `node` before. A row that has ended stays."""
        level = (
            f"nullif({sql.code_point}(substr({row}, CAST({node} >> {_COLUMN} AS INTEGER), 1)), {_NO_LEVEL})"
        )
        low, high = (f"(({node} >> {shift}) & {_NO_LEVEL - 1})" for shift in (_LOW, _HIGH))
        side = f"CAST({level} NOT BETWEEN {low} AND {high} AS INTEGER)"
        moves = [f"CAST({self._numbers[0]} AS BIGINT)"]
        for start, end in pairwise(np.cumsum(list(map(len, self._depths))).tolist()):
            # Counting from 1, the children of split k are the nodes 2k and 2k + 1 in order of depth.
            child = sql.pick_whole(
                self._numbers[start:end].tolist(), f"(2 * {_place(node)} - {start} + {side})"
            )
            moves.append(case([(f"{node} < {2**_PLACE_BITS}", node)], f"coalesce({child}, {node})"))
        return moves

    def _splits(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[self._trees.children[nodes] != nodes]


def _place(node: str) -> str:
    return f"({node} & {2**_PLACE_BITS - 1})"
