/* The few things that Cython cannot spell portably: native threads, one atomic, and a clock. */
#ifndef ROBUSTSTAT_THREADS_H
#define ROBUSTSTAT_THREADS_H

#include <stdint.h>

#define THREAD_STACK (8 << 20) /* kernels and BLAS keep blocks on the stack */

typedef void *(*ThreadBody)(void *);

#ifdef _WIN32
#include <process.h>
#include <windows.h>

typedef HANDLE Thread;

static inline int thread_start(Thread *thread, ThreadBody body, void *argument) {
    *thread = (HANDLE)_beginthreadex(NULL, THREAD_STACK, (_beginthreadex_proc_type)body, argument, 0, NULL);
    return *thread != NULL;
}

static inline void thread_join(Thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

#define thread_detach(thread) CloseHandle(thread)
#define fetch_add(counter, step) InterlockedExchangeAdd64(counter, step)
#define seconds() (GetTickCount64() * 1e-3)

#else
#include <pthread.h>
#include <time.h>

typedef pthread_t Thread;

static inline int thread_start(Thread *thread, ThreadBody body, void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return 0;
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    int started = pthread_create(thread, &attributes, body, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

#define thread_join(thread) pthread_join(thread, NULL)
#define thread_detach(thread) pthread_detach(thread)
#define fetch_add(counter, step) __atomic_fetch_add(counter, step, __ATOMIC_ACQ_REL)

#endif
#endif
