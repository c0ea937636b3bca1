"""Each operation on hard inputs, lone and in groups, at sizes that take each path."""

import numpy as np
import pytest

from tests.linalg import judges
from tests.linalg.kernels import OPTIONS, Library, some_ops


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_lone_matrix(kind, tmp_path):
    ops = [
        *some_ops(kind, [1, 2, 3, 4, 5, 6, 8, 11, 16, 21, 36], np.float64, 0),
        *some_ops(kind, [2, 3, 4, 7, 9, 19], np.float32, 1),
    ]
    library = Library(ops, tmp_path)
    for op in ops:
        items = judges.make_items(op)
        results = library(op, *judges.stacks_of(items))
        assert not judges.complaints(op, items, results)
        assert not judges.missed_failures(op, library)


def same_bits(these, those):
    pairs = zip(these, those, strict=True)
    return all(x is None or x.tobytes() == y.tobytes() for x, y in pairs)


def pick(results, indices):
    return [None if x is None else x[indices] for x in results]


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_group_whose_items_are_independent(kind, tmp_path):
    ops = [
        *some_ops(kind, [1, 2, 3, 4, 6, 9, 18], np.float64, 2),
        *some_ops(kind, [3, 7], np.float32, 3),
    ]
    library = Library(ops, tmp_path, width=4)
    wider = Library(ops[2:5], tmp_path, width=8)
    rng = np.random.default_rng(0)
    for op in ops:
        items = judges.make_items(op)
        stacks = judges.stacks_of(items)
        results = library(op, *stacks)
        assert not judges.complaints(op, items, results)
        assert not judges.missed_failures(op, library)

        # Each item gets other lanes, and every third is poisoned or inactive.
        order = rng.permutation(len(items))
        moved = [stack[order] for stack in stacks]
        is_kept = np.arange(len(items)) % 3 != 0
        poisons = np.resize([np.nan, np.inf, 0, np.finfo(op.dtype).max], len(items))
        moved[0][~is_kept] = poisons[~is_kept, None, None]
        active = is_kept | (np.arange(len(items)) % 2 == 0)
        for other in library, *[wider] * (op in wider.ops):
            again = other(op, *moved, active=active)
            assert same_bits(pick(results, order[is_kept]), pick(again, is_kept)), op
