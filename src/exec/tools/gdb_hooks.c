// The two symbols of gdb's JIT interface, in a shared object that gdb.rs loads on demand.
//
// gdb finds them here even if the driver has been stripped, while the driver exports neither, and
// so cannot be confused with another JIT in the process.

#include <stdint.h>

struct {
    uint32_t version, action;
    void *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

// gdb keeps a breakpoint here.
void __jit_debug_register_code(void) { __asm__ volatile("" ::: "memory"); }
