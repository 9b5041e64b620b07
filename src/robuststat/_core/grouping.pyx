"""Numbers the distinct keys of rows, and gathers the values of each group."""

import numpy as np

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from robuststat._core.parallel cimport OK, Crew, Task, Watch, run
from robuststat._core.vector cimport prefetch

cnp.import_array()

ctypedef fused integer:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    STRETCH = 1 << 20  # rows between looks at Ctrl-C
    AHEAD = 16  # rows between a prefetch and its use


def number_range(const integer[:] keys not None, int64_t least, Py_ssize_t span):
    """Number integer keys from `least` up, by a table. Returns each row's code and a row for each code."""
    cdef Py_ssize_t i, count = 0, n = keys.shape[0]
    cdef int64_t[::1] table = np.full(span, -1, np.int64)
    codes, rows = np.empty(n, np.int32), np.empty(min(span, n), np.intp)
    cdef int32_t[::1] code = codes
    cdef Py_ssize_t[::1] row = rows
    cdef uint64_t place
    with nogil:
        for i in range(n):
            place = <uint64_t>keys[i] - <uint64_t>least
            if place >= <uint64_t>span:
                raise ValueError("A key is out of range.")
            code[i] = <int32_t>place
            table[place] = i
        for i in range(span):
            if table[i] >= 0:
                row[count], table[i] = table[i], count
                count += 1
        for i in range(n if count < span else 0):
            code[i] = <int32_t>table[code[i]]
    return codes, rows[:count]


cdef inline uint64_t digest(const uint8_t* key, Py_ssize_t width) noexcept nogil:
    cdef uint64_t part, state = 0
    cdef Py_ssize_t at = 0
    while at + 8 <= width:
        memcpy(&part, key + at, 8)
        state = (state ^ part) * 0x9E3779B97F4A7C15ULL
        state ^= state >> 29
        at += 8
    while at < width:
        state = (state ^ key[at]) * 0x9E3779B97F4A7C15ULL
        at += 1
    return (state ^ state >> 32) * 0xD6E8FEB86659FD93ULL


def number_bytes(const uint8_t[:, ::1] keys not None):
    """Number keys of a fixed width as they first appear. Returns each row's code and a row for each code."""
    cdef Py_ssize_t i = 0, slot, stop, count = 0, room = 0, n = keys.shape[0], width = keys.shape[1]
    cdef int bits = 11
    codes, rows, known = np.empty(n, np.int32), np.empty(0, np.intp), np.empty((0, width), np.uint8)
    cdef int32_t[::1] code = codes, table
    cdef Py_ssize_t[::1] row
    cdef uint8_t[:, ::1] seen  # a copy of each distinct key, close together
    while i < n:
        if count == room:  # the table stays at most a quarter full
            bits += 1
            room = (<Py_ssize_t>1 << bits) // 4
            row = rows = np.resize(rows, room)
            seen = known = np.resize(known, (room, width))
            table = np.full(4 * room, -1, np.int32)
            for stop in range(count):
                slot = digest(&seen[stop, 0], width) >> (64 - bits)
                while table[slot] >= 0:
                    slot = (slot + 1) & (4 * room - 1)
                table[slot] = stop
        stop = min(i + STRETCH, n)
        with nogil:
            while i < stop and count < room:
                slot = digest(&keys[i, 0], width) >> (64 - bits)
                while table[slot] >= 0 and memcmp(&seen[table[slot], 0], &keys[i, 0], width) != 0:
                    slot = (slot + 1) & (4 * room - 1)
                if table[slot] < 0:
                    memcpy(&seen[count, 0], &keys[i, 0], width)
                    table[slot], row[count] = count, i
                    count += 1
                code[i] = table[slot]
                i += 1
        PyErr_CheckSignals()
    return codes, rows[:count]


def number_objects(cnp.ndarray[object, ndim=1] keys not None):
    """number_bytes for Python objects, which must be hashable. Every float NaN is one key."""
    cdef Py_ssize_t i
    cdef dict numbers = {}
    cdef list rows = []
    cdef PyObject* found
    codes = np.empty(len(keys), np.int32)
    cdef int32_t[::1] code = codes
    for i in range(len(keys)):
        key = keys[i]
        if isinstance(key, float) and key != key:
            key = None
        found = PyDict_GetItemWithError(numbers, key)
        if found == NULL:
            code[i] = numbers[key] = len(rows)
            rows.append(i)
        else:
            code[i] = <object>found
        if i % STRETCH == 0:
            PyErr_CheckSignals()
    return codes, np.array(rows, np.intp)


cdef struct Deal:
    const int32_t* codes
    Py_ssize_t n, groups, parts
    Py_ssize_t* places  # for each part of the rows, the next place in each group
    const char* source
    Py_ssize_t stride, itemsize
    char* out


cdef int count_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef const Deal* d = <const Deal*>context
    cdef Py_ssize_t i
    cdef Py_ssize_t* counts = d.places + part * (d.groups + 1)
    for i in range(d.n * part // d.parts, d.n * (part + 1) // d.parts):
        counts[min(<uint32_t>d.codes[i], <uint32_t>d.groups)] += 1
    return OK


cdef inline void deal(word* out, const Deal* d, Py_ssize_t part) noexcept nogil:
    cdef Py_ssize_t i, stop = d.n * (part + 1) // d.parts
    cdef Py_ssize_t* places = d.places + part * (d.groups + 1)
    cdef word value
    for i in range(d.n * part // d.parts, stop):
        prefetch(out + places[d.codes[min(i + AHEAD, stop - 1)]])
        if d.source == NULL:
            value = <word>i
        else:
            memcpy(&value, d.source + i * d.stride, sizeof(word))
        out[places[d.codes[i]]] = value
        places[d.codes[i]] += 1


cdef int deal_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef const Deal* d = <const Deal*>context
    if d.itemsize == 8:
        deal(<uint64_t*>d.out, d, part)
    elif d.itemsize == 4:
        deal(<uint32_t*>d.out, d, part)
    elif d.itemsize == 2:
        deal(<uint16_t*>d.out, d, part)
    else:
        deal(<uint8_t*>d.out, d, part)
    return OK


cdef class Sorter:
    """A stable counting sort of rows by their codes, which must not change while it lives."""

    cdef const int32_t[::1] codes
    cdef readonly object offsets
    cdef object starts
    cdef int workers

    def __cinit__(self, const int32_t[::1] codes not None, Py_ssize_t groups, int workers):
        cdef Py_ssize_t n = codes.shape[0]
        # Each part of the rows has counters of its own, so there are no more parts than they are worth.
        cdef Py_ssize_t parts = max(min(max(<Py_ssize_t>workers, n >> 24), n // (4 * groups + 1)), 1)
        self.codes, self.workers = codes, workers
        counts = np.zeros((parts, groups + 1), np.intp)
        self.work(count_part, counts, None, None)
        if counts[:, groups].any():
            raise ValueError("A code is out of range.")
        self.offsets = np.concatenate([[0], np.cumsum(counts[:, :groups].sum(0))]).astype(np.intp)
        self.starts = self.offsets + np.cumsum(counts, 0) - counts

    cdef int work(self, Task task, cnp.ndarray places, cnp.ndarray source, cnp.ndarray out) except -1:
        cdef Watch watch = Watch()
        cdef Crew crew = Crew(self.workers, False, <void*>watch)
        cdef Deal d = Deal(NULL, self.codes.shape[0], places.shape[1] - 1, places.shape[0], NULL, NULL, 0, 0, NULL)
        cdef int status
        if d.n == 0:
            return 0
        d.codes, d.places = &self.codes[0], <Py_ssize_t*>cnp.PyArray_DATA(places)
        if source is not None:
            d.source, d.stride = cnp.PyArray_BYTES(source), source.strides[0]
        if out is not None:
            d.out, d.itemsize = cnp.PyArray_BYTES(out), cnp.PyArray_ITEMSIZE(out)
        with nogil:
            status = run(&crew, d.parts, task, &d)
        return watch.check(status)

    def arrange(self, cnp.ndarray values=None):
        """Return one number for each row in the order of the groups; without values, the rows' positions."""
        if values is not None:
            if values.ndim != 1 or len(values) != self.codes.shape[0] or values.dtype.kind not in "fiub":
                raise ValueError("values must hold one number for each row.")
            if values.itemsize > 8:
                values = values.astype(np.float64)
        out = np.empty(self.codes.shape[0], np.intp if values is None else values.dtype)
        self.work(deal_part, self.starts.copy(), values, out)
        return out
