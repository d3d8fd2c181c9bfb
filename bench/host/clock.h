// Timing: the best of several warm runs for `run`, or the whole of a cold process for `cold`.
#ifndef YARDSTICK_CLOCK_H
#define YARDSTICK_CLOCK_H

double now_ms(void);

// How often a cold process runs its work: YARDSTICK_RUNS. It is 0 in any other process.
int cold_runs(void);

// How often a process of `scaling` runs its work after a first run: YARDSTICK_WARM_RUNS. It is 0 in any other.
int warm_runs(void);

// The clock runs while the driver works, and stands while the harness prepares and checks. SIGALRM
// ends a process whose clock passes YARDSTICK_LIMIT_MS.
void start_clock(void);
double stop_clock(void); // milliseconds since start_clock()

typedef struct {
    double wall, cpu; // in milliseconds; the CPU time is that of all threads
} Times;

Times clock_total(void);
void reset_clock(void);

// Calls `trial` once to warm up, then for a short while, and returns its lowest result.
double best_of(double (*trial)(void));

#endif
