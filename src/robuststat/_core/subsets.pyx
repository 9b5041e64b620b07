"""Least squares on every subset of the columns, by Gram-Schmidt steps that the subsets share."""

import numpy as np

from libc.math cimport INFINITY

cdef enum:
    MOST_COLUMNS = 30  # a subset is the bits of an int


cdef struct Tree:
    Py_ssize_t rows, columns, most
    double aliased
    double* squares
    int* members


cdef void visit(const Tree* tree, double* a, Py_ssize_t first, Py_ssize_t size, int members) noexcept nogil:
    """Add each column from `first` on. `a` holds what the members leave of the columns, and then of y."""
    cdef Py_ssize_t i, j, k, n = tree.rows, p = tree.columns
    cdef double* left = a + n * (p + 1)
    cdef double norm, product, squares
    for j in range(first, p):
        norm = 0
        for i in range(n):
            norm += a[j * n + i] ** 2
        if norm <= tree.aliased:
            continue
        for k in range(j + 1, p + 1):
            product = 0
            for i in range(n):
                product += a[j * n + i] * a[k * n + i]
            product /= norm
            for i in range(n):
                left[k * n + i] = a[k * n + i] - product * a[j * n + i]
        squares = 0
        for i in range(n):
            squares += left[p * n + i] ** 2
        if squares < tree.squares[size + 1]:
            tree.squares[size + 1], tree.members[size + 1] = squares, members | 1 << j
        if size + 1 < tree.most:
            visit(tree, left, j + 1, size + 1, members | 1 << j)


def best_subsets(X, y, Py_ssize_t most, double aliased):
    """For each size from 0 to `most`, the least residual sum of squares and a mask of the columns that give it.

    A column joins no subset that leaves it a sum of squares of `aliased` or less.
    """
    cdef Py_ssize_t n = X.shape[0], p = X.shape[1]
    if not (0 <= most <= p <= MOST_COLUMNS and n > 0):
        raise ValueError(f"X must have rows, and from `most` to {MOST_COLUMNS} columns.")
    stack = np.empty((most + 1, p + 1, n))
    stack[0, :p], stack[0, p] = X.T, y
    cdef double[:, :, ::1] levels = stack
    cdef double[::1] squares = np.full(most + 1, INFINITY)
    cdef int[::1] members = np.zeros(most + 1, np.intc)
    cdef Tree tree = Tree(n, p, most, aliased, &squares[0], &members[0])
    squares[0] = y @ y
    if most:
        with nogil:
            visit(&tree, &levels[0, 0, 0], 0, 0, 0)
    return np.asarray(squares), (np.asarray(members)[:, None] >> np.arange(p) & 1).astype(bool)
