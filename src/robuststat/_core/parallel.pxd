from libc.stdint cimport int64_t


cdef extern from "threads.h" nogil:
    int64_t fetch_add(int64_t* counter, int64_t step)


cdef enum:
    OK = 0
    NO_MEMORY = 1
    RAISED = 2  # a Python exception waits in the Watch


# Does task number `index` on thread number `worker`, and returns a status.
ctypedef int (*Task)(void* context, Py_ssize_t index, int worker) noexcept nogil


cdef struct Crew:
    int workers
    bint reports  # whether its tasks are the ones that the progress counts
    void* watch  # a Watch, or NULL on a thread that must not call Python


cdef class Watch:
    cdef object error, progress
    cdef double next_look, done

    cdef int look(self) noexcept nogil
    cdef int check(self, int status) except -1


cdef struct Buffer:
    double* data
    Py_ssize_t size


cdef inline double* aligned(void* memory) noexcept nogil:
    """The first place in some memory where a cache line starts: up to 7 doubles further on."""
    return <double*>((<size_t>memory + 63) // 64 * 64)


cdef Crew crew_for(const Crew* crew, double nanoseconds) noexcept nogil
cdef int run(const Crew* crew, Py_ssize_t n_tasks, Task task, void* context) noexcept nogil
cdef double* reserve(Buffer* buffer, Py_ssize_t size) noexcept nogil
