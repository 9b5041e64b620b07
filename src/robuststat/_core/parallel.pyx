"""Runs numbered tasks on threads that end with the call, so that a later fork is safe."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free, malloc


cdef extern from "threads.h" nogil:
    ctypedef struct Thread:
        pass
    bint thread_start(Thread* thread, void* (*body)(void*) noexcept nogil, void* argument)
    void thread_join(Thread thread)
    void thread_detach(Thread thread)
    double seconds()


# Taking the GIL back can wait for another thread's time slice, so signals are looked for rarely.
cdef double LOOK_INTERVAL = 0.1
cdef double WORK_PER_THREAD = 1.5e-4  # seconds; less does not pay for starting one

# When other work holds the cores, a helper may be put aside in the middle of a task, and its caller must wait.
# Short jobs then go without helpers for a while. Threads may race for these, as they affect only the time taken.
cdef double stall = 0, stall_forgotten = 0
cdef double STALL_MEMORY = 20  # times its length


cdef class Watch:
    """The calling thread's link to Python during a kernel: Ctrl-C, progress and a pending error."""

    def __cinit__(self, progress=None):
        self.progress = progress
        self.next_look = seconds() + LOOK_INTERVAL

    cdef int look(self) noexcept nogil:
        if seconds() < self.next_look:
            return OK
        with gil:
            try:
                PyErr_CheckSignals()
                if self.progress is not None:
                    self.progress(self.done)
            except BaseException as error:
                self.error = error
                return RAISED
        self.next_look = seconds() + LOOK_INTERVAL
        return OK

    cdef int check(self, int status) except -1:
        """Raise what a kernel's status stands for."""
        if self.error is not None:
            error, self.error = self.error, None
            raise error
        if status != OK:
            raise MemoryError("Not enough memory for robuststat's working buffers.")
        return 0


cdef struct Queue:
    Task task
    void* context
    int64_t size, next, hired, status
    int64_t by_caller


cdef int work(Queue* queue, int worker, const Crew* watcher) noexcept nogil:
    cdef int64_t index
    cdef int status = OK
    while status == OK:
        index = fetch_add(&queue.next, 1)
        if index >= queue.size:
            return OK
        status = queue.task(queue.context, index, worker)
        if worker == 0:
            queue.by_caller += 1
        if status == OK and watcher != NULL and watcher.watch != NULL:
            if watcher.reports:
                (<Watch>watcher.watch).done = (index + 1.0) / queue.size
            status = (<Watch>watcher.watch).look()
    fetch_add(&queue.next, queue.size)  # the others stop after their current task
    fetch_add(&queue.status, status)
    return status


# Whoever claims it first decides: the thread, to help; or the caller, to finish without it.
cdef struct Ticket:
    int64_t claims
    Queue* queue


cdef struct Helper:
    Thread thread
    Ticket* ticket


cdef void* help_out(void* argument) noexcept nogil:
    cdef Ticket* ticket = <Ticket*>argument
    if fetch_add(&ticket.claims, 1) == 0:
        work(ticket.queue, 1 + <int>fetch_add(&ticket.queue.hired, 1), NULL)
    else:
        free(ticket)
    return NULL


cdef bint hire(Helper* helper, Queue* queue) noexcept nogil:
    helper.ticket = <Ticket*>malloc(sizeof(Ticket))
    if helper.ticket == NULL:
        return False
    helper.ticket[0] = Ticket(0, queue)
    if thread_start(&helper.thread, help_out, helper.ticket):
        return True
    free(helper.ticket)
    return False


cdef void dismiss(Helper* helper) noexcept nogil:
    """Wait for a thread that has helped. On a busy machine one may not have run yet; it will just exit."""
    if fetch_add(&helper.ticket.claims, 1) == 0:
        thread_detach(helper.thread)
    else:
        thread_join(helper.thread)
        free(helper.ticket)


cdef void note_wait(double waited, double task_length) noexcept nogil:
    global stall, stall_forgotten
    if waited > task_length + 4 * WORK_PER_THREAD:
        stall = min(waited - task_length, 0.01)
        stall_forgotten = seconds() + STALL_MEMORY * stall


cdef Crew crew_for(const Crew* crew, double nanoseconds) noexcept nogil:
    """As many of a crew as a job of about this length pays for starting."""
    cdef double length = 1e-9 * nanoseconds, workers = min(<double>crew.workers, length / WORK_PER_THREAD)
    if workers >= 2 and length < 2 * stall and seconds() < stall_forgotten:
        workers = 1
    return Crew(<int>max(workers, 1), crew.reports, crew.watch)


cdef int run(const Crew* crew, Py_ssize_t n_tasks, Task task, void* context) noexcept nogil:
    """Do every task, or stop at the first failure. The calling thread is worker 0."""
    cdef Queue queue = Queue(task, context, n_tasks, 0, 0, OK, 0)
    cdef Py_ssize_t i, started = 0, wanted = min(crew.workers, n_tasks) - 1
    cdef Helper* helpers = <Helper*>malloc(wanted * sizeof(Helper)) if wanted > 0 else NULL
    # If the system refuses a thread, the others do its share.
    while helpers != NULL and started < wanted and hire(&helpers[started], &queue):
        started += 1
    cdef double began = seconds() if started else 0
    work(&queue, 0, crew)
    cdef double finished = seconds() if started else 0
    for i in range(started):
        dismiss(&helpers[i])
    if started:
        note_wait(seconds() - finished, (finished - began) / max(queue.by_caller, 1))
    free(helpers)
    return OK if queue.status == OK else NO_MEMORY if queue.status == NO_MEMORY else RAISED


cdef double* reserve(Buffer* buffer, Py_ssize_t size) noexcept nogil:
    """Room for `size` values, or NULL. A buffer that grows loses what it held."""
    if size > buffer.size or buffer.data == NULL:
        free(buffer.data)
        buffer.data = <double*>malloc(max(size, 1) * sizeof(double))
        buffer.size = size
    return buffer.data
