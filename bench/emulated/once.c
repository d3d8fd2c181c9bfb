// Takes the place of the yardstick's timing, through the linker's --wrap: the job runs once, and then
// all mapped memory is hashed. Built with MARKS, it also runs the plain C and checks against it, and
// tells trace.c where the two begin and end.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core.h"

static struct {
    const uint32_t *words;
    size_t count;
} mapped[256];
static size_t mapped_count;
static VkDeviceSize last_size;

__typeof__(vkAllocateMemory) __real_vkAllocateMemory;
__typeof__(vkMapMemory) __real_vkMapMemory;
__attribute__((weak)) void __real_native(void), __real_verify(void);

VkResult __wrap_vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    last_size = info->allocationSize;
    return __real_vkAllocateMemory(device, info, allocator, memory);
}

// The yardstick maps memory whole, right after it has allocated it.
VkResult __wrap_vkMapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                            VkMemoryMapFlags flags, void **data) {
    VkResult result = __real_vkMapMemory(device, memory, offset, size, flags, data);
    if (mapped_count == COUNT(mapped)) fail("too many buffers");
    mapped[mapped_count].words = *data;
    mapped[mapped_count++].count = last_size / 4;
    return result;
}

static uint64_t hash_all(void) {
    uint64_t hash = 0;
    for (size_t buffer = 0; buffer < mapped_count; buffer++)
        for (size_t i = 0; i < mapped[buffer].count; i++)
            hash = (hash ^ hash >> 32 ^ mapped[buffer].words[i]) * 0x9E3779B97F4A7C15u;
    return hash;
}

static void mark(void) { (void)getppid(); }

void __wrap_native(void) {
    if (!MARKS) return;
    mark();
    __real_native();
    mark();
}

void __wrap_verify(void) {
    if (MARKS) __real_verify();
}

void __wrap_time_job(Job job) {
    VkCommandBuffer commands = job.record();
    job.poison();
    uint64_t before = MARKS ? 0 : hash_all();
    mark();
    submit(commands);
    mark();
    job.check();
    printf("%016" PRIx64 " %016" PRIx64 "\n", before, MARKS ? 0 : hash_all());
    exit(0);
}
