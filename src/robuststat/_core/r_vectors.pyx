"""Allocates one of R's vectors. R jumps out of an allocation that fails, and must jump over no Python frame."""

from libc.stdint cimport uintptr_t

ctypedef void* (*Allocator)(unsigned int kind, Py_ssize_t size) noexcept
ctypedef int (*Guard)(void (*work)(void*) noexcept, void* order) noexcept


cdef struct Order:
    Allocator allocator
    unsigned int kind
    Py_ssize_t size
    void* vector


cdef void fill(void* context) noexcept:
    cdef Order* order = <Order*>context
    order.vector = order.allocator(order.kind, order.size)


def allocate(uintptr_t guard, uintptr_t allocator, unsigned int kind, Py_ssize_t size):
    """Call Rf_allocVector under R_ToplevelExec, given their addresses. Returns the vector's address, or 0."""
    cdef Order order = Order(<Allocator>allocator, kind, size, NULL)
    (<Guard>guard)(fill, &order)
    return <uintptr_t>order.vector
