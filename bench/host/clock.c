#include "clock.h"

#include <math.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

enum { MAX_TRIALS = 20, TRIAL_BUDGET_MS = 250 };

static Times started, total;

static double read_ms(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1e3 + t.tv_nsec * 1e-6;
}

double now_ms(void) { return read_ms(CLOCK_MONOTONIC); }

static int count_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? atoi(text) : 0;
}

int cold_runs(void) { return count_in("YARDSTICK_RUNS"); }
int warm_runs(void) { return count_in("YARDSTICK_WARM_RUNS"); }

// Zero turns it off.
static void set_alarm(double ms) {
    long microseconds = (long)(ms * 1e3);
    struct itimerval alarm = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &alarm, NULL);
}

void start_clock(void) {
    const char *limit = getenv("YARDSTICK_LIMIT_MS");
    if (limit) set_alarm(fmax(atof(limit) - total.wall, 0.01));
    started.cpu = read_ms(CLOCK_PROCESS_CPUTIME_ID);
    started.wall = now_ms();
}

double stop_clock(void) {
    double elapsed = now_ms() - started.wall;
    total.wall += elapsed;
    total.cpu += read_ms(CLOCK_PROCESS_CPUTIME_ID) - started.cpu;
    set_alarm(0);
    return elapsed;
}

Times clock_total(void) { return total; }
void reset_clock(void) { total = (Times){0}; }

double best_of(double (*trial)(void)) {
    trial();
    double best = INFINITY, deadline = now_ms() + TRIAL_BUDGET_MS;
    for (int i = 0; i < MAX_TRIALS && (i == 0 || now_ms() < deadline); i++)
        best = fmin(best, trial());
    return best;
}
