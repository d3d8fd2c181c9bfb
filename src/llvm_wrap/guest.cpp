// Keeps LLVM out of the host's start and exit. build.rs points LLVM's archives at these names.

#include <cstdint>
#include <sys/random.h>

#pragma GCC visibility push(hidden)

extern "C" {

using Constructor = void (*)();

// The linker defines these around the section that was `.init_array` in the archives.
extern const Constructor __start_softlane_llvm_constructors[] __attribute__((visibility("hidden")));
extern const Constructor __stop_softlane_llvm_constructors[] __attribute__((visibility("hidden")));

// Runs LLVM's static constructors, which a program that only lists devices should not pay for.
void softlane_construct_llvm() {
    for (auto *next = __start_softlane_llvm_constructors; next != __stop_softlane_llvm_constructors; ++next)
        (*next)();
}

// In place of `__cxa_atexit`. LLVM's statics are never destroyed: while the host exits, another
// thread may be compiling, and the host's own exit handlers may still call Vulkan.
int softlane_skip_destructor(void (*)(void *), void *, void *) { return 0; }

// In place of `arc4random`, with which LLVM names temporary files. It alone would need glibc 2.36.
uint32_t softlane_random() {
    uint32_t value;
    return getrandom(&value, sizeof value, 0) == sizeof value ? value : 0;
}
}

#pragma GCC visibility pop
