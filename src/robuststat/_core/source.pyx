"""Reads slices of any strided array as float64, with NaN for whatever is left out."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from robuststat._core.vector cimport loops, prefetch

cnp.import_array()

ctypedef long double longdouble

cdef struct Half:
    uint16_t bits

cdef struct Flag:
    uint8_t byte

ctypedef fused number:
    double
    float
    longdouble
    Half
    Flag
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


# A rectangle of values to copy, with the loop over `n` inside. Strides are bytes, steps are values.
cdef struct Patch:
    Py_ssize_t runs, run_stride, run_step
    Py_ssize_t n, stride, step


cdef enum:
    CACHE_LINE = 64
    FAR = 256  # bytes between runs, from which the processor no longer fetches ahead by itself
    AHEAD = 12  # runs fetched ahead


cdef list open_source(Source* source, cnp.ndarray values, mask, weights, tuple axes):
    """Describe the array. Returns the kept axes in the order in which slices are numbered.

    A mask is boolean and weights are float64; both have the shape of the values.
    """
    cdef Py_ssize_t strides[MAX_DIMS][OPERANDS]
    cdef int axis, operand
    cdef cnp.ndarray array
    for operand, array in enumerate((values, mask, weights)):
        source.data[operand] = NULL if array is None else cnp.PyArray_BYTES(array)
        for axis in range(values.ndim):
            strides[axis][operand] = 0 if array is None else array.strides[axis]
    source.type_number = cnp.PyArray_TYPE(values)
    source.itemsize = cnp.PyArray_ITEMSIZE(values)
    source.swapped = cnp.PyArray_ISBYTESWAPPED(values)
    source.least = NAN
    if source.itemsize <= 2 and not cnp.PyArray_ISFLOAT(values):
        source.least = -32768 if cnp.PyArray_ISSIGNED(values) else 0
    source.tie = rounding(source.type_number == cnp.NPY_FLOAT)

    kept, source.offsets, source.shifts = [], NULL, NULL
    source.outer.ndim = source.inner.ndim = 0
    source.outer.size = source.inner.size = 1
    for _, axis in sorted([(-abs(strides[axis][<int>VALUES]), axis) for axis in range(values.ndim)]):
        if axis in axes:
            extend(&source.inner, values.shape[axis], strides[axis])
        else:
            extend(&source.outer, values.shape[axis], strides[axis])
            kept.append(axis)
    finish(&source.outer)
    finish(&source.inner)
    source.single = source.itemsize <= 2 or source.type_number == cnp.NPY_FLOAT
    source.plain = cnp.PyArray_ISBEHAVED_RO(values) and (
        source.type_number == cnp.NPY_DOUBLE or source.type_number == cnp.NPY_FLOAT
        or source.type_number == cnp.NPY_UINT16
    )
    source.contiguous = (
        source.plain and mask is None and weights is None
        and source.inner.ndim == 1 and source.inner.strides[0][<int>VALUES] == source.itemsize
    )
    source.direct = source.contiguous and not source.single
    return kept


cdef int split_source(Source* source, const Py_ssize_t[::1] offsets) except -1:
    """Cut a source of one slice into consecutive runs. The caller keeps the offsets alive."""
    cdef Py_ssize_t i, count = offsets.shape[0] - 1
    if source.outer.size != 1 or count < 0 or offsets[0] != 0 or offsets[count] != source.inner.size:
        raise ValueError("offsets must run from 0 to the number of values.")
    for i in range(count):
        if offsets[i] > offsets[i + 1]:
            raise ValueError("offsets must not decrease.")
    source.offsets, source.outer.size, source.outer.shape[0] = &offsets[0], count, count
    return 0


cdef object spread_source(Source* source, list vectors):
    """Turn a source of one vector into one with a slice for each of these. Keep them, and the result, alive."""
    cdef cnp.ndarray vector, first = vectors[0]
    cdef cnp.npy_intp i, count = len(vectors)
    cdef cnp.ndarray shifts = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INTP, 0)
    if source.data[<int>VALUES] != cnp.PyArray_BYTES(first) or source.data[<int>MASK] or source.data[<int>WEIGHTS]:
        raise ValueError("Separate vectors take neither mask nor weights, and the first must be the source.")
    for i, vector in enumerate(vectors):
        if not (
            vector.ndim == 1 and len(vector) == source.inner.size and vector.dtype == first.dtype
            and cnp.PyArray_ISCARRAY_RO(vector)
        ):
            raise ValueError("Separate vectors must be contiguous, aligned and alike.")
        (<Py_ssize_t*>cnp.PyArray_DATA(shifts))[i] = <size_t>cnp.PyArray_DATA(vector) - <size_t>cnp.PyArray_DATA(first)
    source.shifts, source.outer.size, source.outer.shape[0] = <Py_ssize_t*>cnp.PyArray_DATA(shifts), count, count
    return shifts


cdef void extend(Dims* dims, Py_ssize_t length, const Py_ssize_t* strides) noexcept:
    """Add a faster axis, merged with the last one where every operand allows."""
    cdef bint merges = dims.ndim > 0
    cdef int operand
    dims.size *= length
    if length == 1:
        return
    for operand in range(OPERANDS):
        merges = merges and dims.strides[dims.ndim - 1][operand] == length * strides[operand]
    if not merges:
        dims.shape[dims.ndim] = 1
        dims.ndim += 1
    dims.shape[dims.ndim - 1] *= length
    memcpy(dims.strides[dims.ndim - 1], strides, OPERANDS * sizeof(Py_ssize_t))


cdef void finish(Dims* dims) noexcept:
    cdef int operand
    if dims.ndim == 0:
        dims.ndim, dims.shape[0] = 1, 1
        for operand in range(OPERANDS):
            dims.strides[0][operand] = 0


cdef inline Py_ssize_t locate(const Dims* dims, Py_ssize_t index, Py_ssize_t* offsets) noexcept nogil:
    """Add the byte offsets of a position. Returns how many remain on its run along the last axis."""
    cdef int axis, operand
    cdef Py_ssize_t place, remaining = 0
    for axis in range(dims.ndim - 1, -1, -1):
        place = index
        if axis > 0:
            index, place = index // dims.shape[axis], index % dims.shape[axis]
        if axis == dims.ndim - 1:
            remaining = dims.shape[axis] - place
        for operand in range(OPERANDS):
            offsets[operand] += place * dims.strides[axis][operand]
    return remaining


cdef const char* address(const Source* source, Py_ssize_t index) noexcept nogil:
    """Where a slice of a contiguous source begins."""
    cdef Py_ssize_t[<int>OPERANDS] offsets = [0, 0, 0]
    if source.offsets != NULL:
        return source.data[<int>VALUES] + source.offsets[index] * source.itemsize
    if source.shifts != NULL:
        return <const char*>(<size_t>source.data[<int>VALUES] + source.shifts[index])
    locate(&source.outer, index, offsets)
    return source.data[<int>VALUES] + offsets[<int>VALUES]


cdef inline double widen(number value) noexcept nogil:
    cdef uint64_t bits
    cdef double size
    if number is Flag:
        return value.byte != 0
    elif number is Half:
        bits = <uint64_t>(value.bits & 0x7fff) << 42  # the same fields, in a double's places
        memcpy(&size, &bits, sizeof(double))
        if value.bits & 0x7c00 == 0x7c00:
            size = NAN if value.bits & 0x3ff else INFINITY
        size *= 2.0 ** 1008  # the difference of the two exponent biases
        return -size if value.bits >> 15 else size
    else:
        return <double>value


cdef inline void convert(number* value, const char* data, Patch p, bint swapped, double* out) noexcept nogil:
    """`value` only selects the type. Loads go through memcpy, as data need not be aligned."""
    cdef number item
    cdef Py_ssize_t i, byte, size = sizeof(number), span = p.n * distance(p.stride)
    cdef bint scattered = distance(p.run_stride) >= FAR and span <= FAR
    for _ in range(p.runs):
        if scattered:
            # Soon needed: a later run of this patch, and this run of a later patch.
            byte = 0
            while byte < span:
                prefetch(data + byte + (AHEAD * p.run_stride if p.runs > 4 * AHEAD else 2 * span))
                byte += CACHE_LINE
        if swapped:
            for i in range(p.n):
                for byte in range(size):
                    (<char*>&item)[byte] = data[i * p.stride + size - 1 - byte]
                out[i * p.step] = widen(item)
        elif p.stride == sizeof(number) and p.step == 1:
            for i in range(p.n):
                memcpy(&item, data + i * sizeof(number), sizeof(number))
                out[i] = widen(item)
        else:
            for i in range(p.n):
                memcpy(&item, data + i * p.stride, sizeof(number))
                out[i * p.step] = widen(item)
        data += p.run_stride
        out += p.run_step


cdef void convert_values(const Source* source, const char* data, Patch p, double* out) noexcept nogil:
    cdef int kind = source.type_number, size = source.itemsize
    cdef bint swapped = source.swapped
    if source.plain and p.stride == size and p.step == 1:
        loops.widen(data, size, p.runs, p.run_stride, p.n, out, p.run_step, max(2 * p.n * size, 256))
    elif source.plain and p.stride == size and p.run_step == 1:
        loops.transpose_input(data, size, p.runs, p.run_stride, p.n, out, p.step)
    elif kind == cnp.NPY_DOUBLE:
        convert(<double*>NULL, data, p, swapped, out)
    elif kind == cnp.NPY_FLOAT:
        convert(<float*>NULL, data, p, swapped, out)
    elif kind == cnp.NPY_LONGDOUBLE:
        convert(<longdouble*>NULL, data, p, swapped, out)
    elif kind == cnp.NPY_FLOAT16:
        convert(<Half*>NULL, data, p, swapped, out)
    elif kind == cnp.NPY_BOOL:
        convert(<Flag*>NULL, data, p, False, out)
    elif cnp.PyTypeNum_ISUNSIGNED(kind):
        if size == 1:
            convert(<uint8_t*>NULL, data, p, False, out)
        elif size == 2:
            convert(<uint16_t*>NULL, data, p, swapped, out)
        elif size == 4:
            convert(<uint32_t*>NULL, data, p, swapped, out)
        else:
            convert(<uint64_t*>NULL, data, p, swapped, out)
    elif size == 1:
        convert(<int8_t*>NULL, data, p, False, out)
    elif size == 2:
        convert(<int16_t*>NULL, data, p, swapped, out)
    elif size == 4:
        convert(<int32_t*>NULL, data, p, swapped, out)
    else:
        convert(<int64_t*>NULL, data, p, swapped, out)


cdef void apply_mask(const char* mask, Patch p, double* x) noexcept nogil:
    cdef Py_ssize_t run, i
    cdef double[2] blank = [-0.0, NAN]  # adding one of these needs no branch
    for run in range(p.runs):
        for i in range(p.n):
            x[run * p.run_step + i * p.step] += blank[mask[run * p.run_stride + i * p.stride] != 0]


cdef void apply_weights(const char* weights, Patch p, double* x, double* w) noexcept nogil:
    cdef Py_ssize_t run, i, at
    cdef double weight
    for run in range(p.runs):
        for i in range(p.n):
            at = run * p.run_step + i * p.step
            memcpy(&weight, weights + run * p.run_stride + i * p.stride, sizeof(double))
            if weight == 0:
                x[at] = NAN
            if w != NULL:
                w[at] = weight


cdef void read(
    const Source* source, Py_ssize_t first, Py_ssize_t lanes, Py_ssize_t start, Py_ssize_t n,
    double* x, double* w, Py_ssize_t step, Py_ssize_t lane_step,
) noexcept nogil:
    """x[i * step + j * lane_step] = value start + i of slice first + j; likewise w, unless NULL."""
    cdef const Py_ssize_t* along = source.inner.strides[source.inner.ndim - 1]
    cdef const Py_ssize_t* across = source.outer.strides[source.outer.ndim - 1]
    cdef Py_ssize_t[<int>OPERANDS] offsets
    cdef Py_ssize_t lane = 0, i, at, wide = 0, deep
    cdef const char* data
    cdef int operand
    cdef Patch p
    if source.offsets != NULL:  # such slices are read one at a time
        start += source.offsets[first]
    while lane < lanes and n > 0:
        i = 0
        while i < n:
            offsets = [0, 0, 0]
            wide = min(locate(&source.outer, first + lane, offsets), lanes - lane)
            deep = min(locate(&source.inner, start + i, offsets), n - i)
            at = i * step + lane * lane_step
            for operand in range(OPERANDS):
                if source.data[operand] == NULL:
                    continue
                if wide > 1 and distance(across[operand]) < distance(along[operand]):
                    p = Patch(deep, along[operand], step, wide, across[operand], lane_step)
                else:
                    p = Patch(wide, across[operand], lane_step, deep, along[operand], step)
                data = source.data[operand] + offsets[operand]
                if source.shifts != NULL:  # such slices are read one at a time too
                    data = address(source, first) + offsets[operand]
                if operand == VALUES:
                    convert_values(source, data, p, x + at)
                elif operand == MASK:
                    apply_mask(data, p, x + at)
                else:
                    apply_weights(data, p, x + at, w + at if w != NULL else NULL)
            i += deep
        lane += wide
