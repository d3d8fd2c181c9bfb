// The totals, and the threads that the driver starts. It is preloaded, so that it sees pthread_create.
#define _GNU_SOURCE
#include "meter.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// A process may be killed, so the end of a call reads the threads' clocks, though at most this often.
enum { SAMPLE_INTERVAL_NS = 10 * 1000 * 1000 };

// The file that METER_TOTALS names. All processes add to it.
typedef struct {
    _Atomic int64_t wall_ns, cpu_ns, calls;
} Totals;

typedef struct Thread {
    struct Thread *next;
    void *(*start)(void *), *argument;
    clockid_t clock;
    int64_t counted_ns;
} Thread;

// It guards the four after it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Thread *threads;
static int callers;
static int64_t last_change_ns, last_sample_ns;

static Totals *totals;
// Above 0 in a call, and always on a thread of the driver's.
static _Thread_local int depth;
static _Thread_local int64_t entered_ns;

static int64_t read_ns(clockid_t clock) {
    struct timespec t = {0};
    clock_gettime(clock, &t);
    return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static void forget_parent(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads = NULL;
    callers = 0;
}

static void map_totals(void) {
    const char *path = getenv("METER_TOTALS");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    totals = mmap(NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (totals == MAP_FAILED) {
        perror("meter: METER_TOTALS");
        _exit(1);
    }
    close(file);
    pthread_atfork(NULL, NULL, forget_parent);
}

static void sample_threads(void) {
    for (Thread *thread = threads; thread; thread = thread->next) {
        int64_t now = read_ns(thread->clock);
        totals->cpu_ns += now - thread->counted_ns;
        thread->counted_ns = now;
    }
}

// Wall time counts while any thread is in a call. Returns the time.
static int64_t change_callers(int change) {
    pthread_mutex_lock(&lock);
    int64_t now = read_ns(CLOCK_MONOTONIC);
    if (callers > 0) totals->wall_ns += now - last_change_ns;
    callers += change;
    last_change_ns = now;
    if (change < 0 && now - last_sample_ns >= SAMPLE_INTERVAL_NS) {
        last_sample_ns = now;
        sample_threads();
    }
    pthread_mutex_unlock(&lock);
    return now;
}

void meter_enter(bool may_wait) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (depth++ > 0) return;
    pthread_once(&once, map_totals);
    totals->calls++;
    if (may_wait) entered_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t now = change_callers(1);
    if (!may_wait) entered_ns = now;
}

void meter_leave(bool may_wait) {
    if (--depth > 0) return;
    int64_t now = change_callers(-1);
    totals->cpu_ns += (may_wait ? read_ns(CLOCK_THREAD_CPUTIME_ID) : now) - entered_ns;
}

__attribute__((destructor)) static void sample_at_exit(void) {
    pthread_mutex_lock(&lock);
    sample_threads();
    pthread_mutex_unlock(&lock);
}

static void end_thread(void *ended) {
    pthread_mutex_lock(&lock);
    sample_threads();
    Thread **link = &threads;
    while (*link != ended) link = &(*link)->next;
    *link = (*link)->next;
    pthread_mutex_unlock(&lock);
    free(ended);
}

static void *run_thread(void *given) {
    Thread *thread = given;
    void *result;
    depth = 1;
    pthread_getcpuclockid(pthread_self(), &thread->clock);
    pthread_mutex_lock(&lock);
    thread->next = threads;
    threads = thread;
    pthread_mutex_unlock(&lock);
    pthread_cleanup_push(end_thread, thread);
    result = thread->start(thread->argument);
    pthread_cleanup_pop(true);
    return result;
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    if (depth == 0) return create(id, attributes, start, argument);
    Thread *thread = malloc(sizeof *thread);
    if (!thread) return EAGAIN;
    *thread = (Thread){.start = start, .argument = argument};
    int error = create(id, attributes, run_thread, thread);
    if (error) free(thread);
    return error;
}
