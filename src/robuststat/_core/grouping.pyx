"""Numbers the distinct keys of rows, and gathers the values of each group."""

import numpy as np

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memset

from robuststat._core.parallel cimport NO_MEMORY, OK, Crew, Task, Watch, run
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
    STAGE = 64  # rows hashed before any is looked up
    CACHED = 4096  # distinct keys whose table stays in the cache
    SHORT = 16  # bytes of a key that fit in two words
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


# Keys as runs of bytes: of one width, or delimited by offsets as in an Arrow string array.
cdef struct Keys:
    const uint8_t* data
    const int64_t* offsets
    Py_ssize_t width, size


# The first three fields tell apart all keys of up to SHORT bytes, so only longer ones are read again.
cdef struct Entry:
    uint64_t digest, second
    Py_ssize_t width, row


cdef struct Table:
    Entry* entries  # one for each distinct key, as it first appears
    uint8_t* copies  # of the long ones' bytes, close together
    Py_ssize_t* ends
    int32_t* slots
    Py_ssize_t count, room, bytes_room
    int bits


cdef uint8_t[2 * <int>SHORT] MASKS = [255] * 16 + [0] * 16


cdef inline Py_ssize_t start_of(const Keys* keys, Py_ssize_t i) noexcept nogil:
    return i * keys.width if keys.offsets == NULL else keys.offsets[i]


cdef inline uint64_t word_at(const uint8_t* key, Py_ssize_t at) noexcept nogil:
    cdef uint64_t whole
    memcpy(&whole, key + at, 8)
    return whole


cdef inline uint64_t mix(uint64_t state, uint64_t more) noexcept nogil:
    """Given either argument, the other can be recovered from the result."""
    state = (state ^ more) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 32)


cdef inline Entry entry_for(const Keys* keys, Py_ssize_t i) noexcept nogil:
    """Short keys are read with their neighbours' bytes and masked, since a branch on their width would miss."""
    cdef Py_ssize_t start = start_of(keys, i), at = SHORT
    cdef Py_ssize_t width = start_of(keys, i + 1) - start
    cdef const uint8_t* key = keys.data + start
    cdef const uint8_t* mask = &MASKS[SHORT - min(width, <Py_ssize_t>SHORT)]
    cdef uint8_t[<int>SHORT] last
    cdef uint64_t second, state
    if start + SHORT > keys.size:
        memset(last, 0, SHORT)
        memcpy(last, key, width)
        key = last
    second = word_at(key, 8) & word_at(mask, 8)
    state = mix(mix(width, second), word_at(key, 0) & word_at(mask, 0))
    while at < width:
        state = mix(state, word_at(key, min(at, width - 8)))
        at += 8
    return Entry(state * 0xD6E8FEB86659FD93ULL, second, width, i)


cdef inline bint is_same(const Keys* keys, const Table* t, int32_t code, const Entry* new) noexcept nogil:
    cdef const Entry* known = t.entries + code
    if (known.digest ^ new.digest) | (known.second ^ new.second) | <uint64_t>(known.width ^ new.width):
        return False
    return new.width <= SHORT or memcmp(keys.data + start_of(keys, new.row), t.copies + t.ends[code], new.width) == 0


cdef inline bint enlarge(void** block, Py_ssize_t size) noexcept nogil:
    cdef void* larger = realloc(block[0], size)
    if larger != NULL:
        block[0] = larger
    return larger != NULL


cdef bint make_room(Table* t, Py_ssize_t width) noexcept nogil:
    """Make room for one more key. The slots stay at most a quarter full, and far emptier while that is cheap."""
    cdef Py_ssize_t code, slot, slots
    if t.count == t.room:
        t.bits = max(t.bits + 1, 12)
        slots = <Py_ssize_t>1 << t.bits
        t.room = slots // 32 if t.bits < 17 else slots // 4
        if not (
            enlarge(<void**>&t.entries, t.room * sizeof(Entry)) and enlarge(<void**>&t.slots, 4 * slots)
            and enlarge(<void**>&t.ends, (t.room + 1) * sizeof(Py_ssize_t))
        ):
            return False
        t.ends[0] = 0
        memset(t.slots, -1, 4 * slots)
        for code in range(t.count):
            slot = t.entries[code].digest >> (64 - t.bits)
            while t.slots[slot] >= 0:
                slot = (slot + 1) & (slots - 1)
            t.slots[slot] = code
    if t.ends[t.count] + width >= t.bytes_room:
        t.bytes_room = 2 * (t.ends[t.count] + width) + 64
        return enlarge(<void**>&t.copies, t.bytes_room)
    return True


cdef int number_rows(const Keys* keys, Table* t, Py_ssize_t start, Py_ssize_t stop, int32_t* codes) noexcept nogil:
    """Each stage runs over a few rows and fetches what the next will need, so that cache misses overlap."""
    cdef Entry[<int>STAGE] new
    cdef Py_ssize_t i, slot, width, n
    cdef int32_t code
    if not make_room(t, 0):
        return NO_MEMORY
    while start < stop:
        n = min(<Py_ssize_t>STAGE, stop - start)
        for i in range(n):
            new[i] = entry_for(keys, start + i)
            prefetch(t.slots + (new[i].digest >> (64 - t.bits)))
        for i in range(n if t.count > CACHED else 0):
            code = max(t.slots[new[i].digest >> (64 - t.bits)], 0)
            prefetch(t.entries + code)
            if new[i].width > SHORT:
                prefetch(t.copies + t.ends[code])
        for i in range(n):
            slot = new[i].digest >> (64 - t.bits)
            code = t.slots[slot]
            while code >= 0 and not is_same(keys, t, code, &new[i]):
                slot = (slot + 1) & ((<Py_ssize_t>1 << t.bits) - 1)
                code = t.slots[slot]
            if code < 0:
                code = t.slots[slot] = t.count
                t.entries[code] = new[i]
                t.count += 1
                t.ends[t.count] = t.ends[code]
                width = new[i].width if new[i].width > SHORT else 0
                if not make_room(t, width):
                    return NO_MEMORY
                memcpy(t.copies + t.ends[code], keys.data + start_of(keys, start + i), width)
                t.ends[t.count] += width
            codes[start + i] = code
        start += n
    return OK


cdef struct Numbering:
    Keys keys
    Table* tables
    Py_ssize_t start, stop, parts
    int32_t* codes


cdef int number_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef Numbering* job = <Numbering*>context
    cdef Table table = job.tables[part]  # a copy, as neighbours in the array would share a cache line
    cdef Py_ssize_t n = job.stop - job.start
    cdef int status = number_rows(
        &job.keys, &table, job.start + n * part // job.parts, job.start + n * (part + 1) // job.parts, job.codes
    )
    job.tables[part] = table
    return status


cdef int renumber(Numbering* job, Py_ssize_t total) noexcept nogil:
    """Add the other parts' keys to the first table, and rewrite their codes to match."""
    cdef Py_ssize_t i, n, part, start
    cdef Table* table
    for part in range(1, job.parts):
        table = job.tables + part
        for i in range(table.count):  # the slots have served, and now hold each code's new number
            start = table.entries[i].row
            if number_rows(&job.keys, job.tables, start, start + 1, job.codes) != OK:
                return NO_MEMORY
            table.slots[i], job.codes[start] = job.codes[start], i
        start = 0
        while start < total:
            n = min(total - start, STRETCH * job.parts)
            for i in range(start + n * part // job.parts, start + n * (part + 1) // job.parts):
                job.codes[i] = table.slots[job.codes[i]]
            start += n
    return OK


def number_bytes(const uint8_t[::1] data not None, Py_ssize_t width, const int64_t[::1] offsets, int workers):
    """Number keys of one width, or those between offsets. Returns each row's code and a row for each code."""
    cdef Py_ssize_t i, n = data.shape[0] // max(width, 1) if offsets is None else offsets.shape[0] - 1
    cdef Watch watch = Watch()
    cdef Crew crew = Crew(workers, False, <void*>watch)
    cdef uint8_t nothing = 0
    cdef int status = OK
    for i in range(0 if offsets is None else n):
        if not 0 <= offsets[i] <= offsets[i + 1] <= data.shape[0]:
            raise ValueError("offsets must rise within the data.")
    codes = np.empty(n, np.int32)
    cdef Numbering job = Numbering(
        Keys(&nothing, NULL, width, data.shape[0]), <Table*>calloc(workers, sizeof(Table)), 0, 0,
        workers, <int32_t*>cnp.PyArray_DATA(codes),
    )
    if job.tables == NULL:
        raise MemoryError
    if data.shape[0]:
        job.keys.data = &data[0]
    if offsets is not None:
        job.keys.offsets = &offsets[0]
    try:
        with nogil:
            while status == OK and job.start < n:
                job.stop = min(job.start + STRETCH * job.parts, n)
                status = run(&crew, job.parts, number_part, &job)
                job.start = job.stop
            if status == OK:
                status = renumber(&job, n)
        watch.check(status)
        rows = np.empty(job.tables.count, np.intp)
        for i in range(job.tables.count):
            (<Py_ssize_t*>cnp.PyArray_DATA(rows))[i] = job.tables.entries[i].row
        return codes, rows
    finally:
        for i in range(workers):
            free(job.tables[i].entries)
            free(job.tables[i].copies)
            free(job.tables[i].ends)
            free(job.tables[i].slots)
        free(job.tables)


def recode(int32_t[::1] codes not None, const int32_t[::1] table not None):
    """Replace each code by its entry in the table, in place."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            if <uint32_t>codes[i] >= table.shape[0]:
                raise ValueError("A code is out of range.")
            codes[i] = table[codes[i]]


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
