// A program makes a large pipeline, never runs it, and ends. The end must not wait for a compiler.
#include <unistd.h>

#include "words.h"

double measure(void) {
    Spirv code = read_spirv("long.comp");
    open_device(VK_QUEUE_COMPUTE_BIT);
    Buffer results = storage_buffer(4), table = uniform_table();
    start_clock();
    words_pipeline(code, results, table);
    double elapsed = stop_clock();
    // Time for a compiler in the background to get going.
    usleep(200000);
    return elapsed;
}
