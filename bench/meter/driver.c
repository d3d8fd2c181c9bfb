// A Vulkan driver that hands every call to the one in METER_DRIVER, with the meter running.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_icd.h>

#include "meter.h"

// One signature serves every command on x86-64 and AArch64, where integers and floats have registers
// of their own, and an argument too many does no harm. None has more than 16 integers or 3 floats.
#define PARAMETERS                                                                                  \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h, \
    uint64_t i, uint64_t j, uint64_t k, uint64_t l, uint64_t m, uint64_t n, uint64_t o, uint64_t p, \
    double x, double y, double z
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, x, y, z
typedef uint64_t (*Command)(PARAMETERS);

// Each command of the real driver has a slot, and a function that stands in for it.
typedef struct {
    PFN_vkVoidFunction real;
    bool may_wait;
} Slot;

static Slot slots[2048];
static _Thread_local const Slot *called;

__attribute__((noinline)) static uint64_t call_slot(PARAMETERS) {
    Slot slot = *called;
    meter_enter(slot.may_wait);
    uint64_t result = ((Command)slot.real)(ARGUMENTS);
    meter_leave(slot.may_wait);
    return result;
}

// F(00000) to F(03777), in octal.
#define EACH_8(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
#define EACH_64(F, n) EACH_8(F, n##0) EACH_8(F, n##1) EACH_8(F, n##2) EACH_8(F, n##3) \
                      EACH_8(F, n##4) EACH_8(F, n##5) EACH_8(F, n##6) EACH_8(F, n##7)
#define EACH_512(F, n) EACH_64(F, n##0) EACH_64(F, n##1) EACH_64(F, n##2) EACH_64(F, n##3) \
                       EACH_64(F, n##4) EACH_64(F, n##5) EACH_64(F, n##6) EACH_64(F, n##7)
#define EACH_SLOT(F) EACH_512(F, 00) EACH_512(F, 01) EACH_512(F, 02) EACH_512(F, 03)

#define DEFINE(at) static uint64_t stand_in_##at(PARAMETERS) { called = &slots[at]; return call_slot(ARGUMENTS); }
#define LIST(at) stand_in_##at,
EACH_SLOT(DEFINE)
static const Command stand_ins[] = {EACH_SLOT(LIST)};

static _Noreturn void give_up(const char *why) {
    fprintf(stderr, "meter: %s\n", why);
    exit(1);
}

static PFN_vkVoidFunction stand_in_for(PFN_vkVoidFunction real, const char *name) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    size_t at = 0;
    while (slots[at].real && slots[at].real != real)
        if (++at == sizeof slots / sizeof *slots) give_up("the driver has too many commands");
    if (!slots[at].real) slots[at] = (Slot){real, strncmp(name, "vkCmd", 5) != 0};
    pthread_mutex_unlock(&lock);
    return (PFN_vkVoidFunction)stand_ins[at];
}

static PFN_vkGetDeviceProcAddr real_device_lookup;
static PFN_vkVoidFunction device_lookup(VkDevice device, const char *name);

static PFN_vkVoidFunction metered(PFN_vkVoidFunction real, const char *name) {
    if (!real) return NULL;
    if (strcmp(name, "vkGetInstanceProcAddr") == 0) return (PFN_vkVoidFunction)vk_icdGetInstanceProcAddr;
    if (strcmp(name, "vk_icdGetPhysicalDeviceProcAddr") == 0)
        return (PFN_vkVoidFunction)vk_icdGetPhysicalDeviceProcAddr;
    if (strcmp(name, "vkGetDeviceProcAddr") != 0) return stand_in_for(real, name);
    real_device_lookup = (PFN_vkGetDeviceProcAddr)real;
    return (PFN_vkVoidFunction)device_lookup;
}

static PFN_vkVoidFunction device_lookup(VkDevice device, const char *name) {
    return metered(real_device_lookup(device, name), name);
}

static void *library;

static void load(void) {
    meter_enter(true);
    library = dlopen(getenv("METER_DRIVER"), RTLD_LAZY);
    meter_leave(true);
    if (!library) give_up(dlerror());
}

#define REAL(name) ((__typeof__(name) *)real_export(#name))

static void *real_export(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return dlsym(library, name);
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return REAL(vk_icdNegotiateLoaderICDInterfaceVersion)(version);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    return metered(REAL(vk_icdGetInstanceProcAddr)(instance, name), name);
}

PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char *name) {
    if (!REAL(vk_icdGetPhysicalDeviceProcAddr)) return NULL;
    return metered(REAL(vk_icdGetPhysicalDeviceProcAddr)(instance, name), name);
}
