// A plugin for qemu 7.2 that counts the instructions between two calls of getppid, and keeps evenly
// spaced runs of them. For each such stretch it appends a line to the file in TRACE: the count of the
// busiest thread, and then the words of its runs.
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GETPPID = 173, THREADS = 16, RUNS = 128, RUN_LENGTH = 1000, FIRST_PERIOD = 10007 };

typedef struct {
    size_t count;
    uint32_t words[];
} Block;

static struct {
    uint64_t executed, next, period;
    size_t filled;
    uint32_t runs[RUNS * RUN_LENGTH];
} threads[THREADS];
static bool is_on;

// Debian ships no header for these.
size_t qemu_plugin_tb_n_insns(void *block);
void *qemu_plugin_tb_get_insn(void *block, size_t index);
const void *qemu_plugin_insn_data(void *instruction);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void *));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*)(uint64_t, unsigned, int64_t));
int qemu_plugin_version = 1;

static void executed(unsigned thread, void *data) {
    if (!is_on || thread >= THREADS) return;
    const Block *block = data;
    __auto_type own = &threads[thread];
    own->executed += block->count;
    for (size_t i = 0; i < block->count && own->executed >= own->next; i++) {
        own->runs[own->filled++] = block->words[i];
        if (own->filled % RUN_LENGTH) continue;
        if (own->filled == RUNS * RUN_LENGTH) {
            // Every second run is dropped, and from now on they are twice as far apart.
            for (size_t run = 1; run < RUNS / 2; run++)
                memcpy(&own->runs[run * RUN_LENGTH], &own->runs[2 * run * RUN_LENGTH], 4 * RUN_LENGTH);
            own->filled /= 2, own->period *= 2;
        }
        own->next = own->filled / RUN_LENGTH * own->period;
    }
}

static void translated(uint64_t id, void *given) {
    (void)id;
    size_t count = qemu_plugin_tb_n_insns(given);
    Block *block = malloc(sizeof(Block) + 4 * count);
    block->count = count;
    for (size_t i = 0; i < count; i++)
        memcpy(&block->words[i], qemu_plugin_insn_data(qemu_plugin_tb_get_insn(given, i)), 4);
    qemu_plugin_register_vcpu_tb_exec_cb(given, executed, 0, block);
}

static void write_stretch(void) {
    __auto_type busiest = &threads[0];
    for (size_t i = 1; i < THREADS; i++)
        if (threads[i].executed > busiest->executed) busiest = &threads[i];
    FILE *file = fopen(getenv("TRACE"), "a");
    if (!file) abort();
    fprintf(file, "%" PRIu64, busiest->executed);
    for (size_t i = 0; i < busiest->filled; i++) fprintf(file, " %08" PRIx32, busiest->runs[i]);
    fputc('\n', file);
    fclose(file);
}

static void called(uint64_t id, unsigned thread, int64_t number) {
    (void)id, (void)thread;
    if (number != GETPPID) return;
    if (is_on) write_stretch();
    else
        for (size_t i = 0; i < THREADS; i++)
            threads[i].executed = threads[i].next = threads[i].filled = 0, threads[i].period = FIRST_PERIOD;
    is_on = !is_on;
}

int qemu_plugin_install(uint64_t id) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
