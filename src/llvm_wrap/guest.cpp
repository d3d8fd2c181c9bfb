// Keeps LLVM out of the host's start and exit, and from needing more than glibc 2.28.
// build.rs points LLVM's archives at these names.

#include <cstdint>
#include <cstdlib>
#include <sys/random.h>
#include <sys/stat.h>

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

// Before glibc 2.33 these were not symbols, but wrappers in its headers.
int softlane_stat(const char *path, struct stat *found) { return stat(path, found); }
int softlane_stat64(const char *path, struct stat64 *found) { return stat64(path, found); }
int softlane_lstat(const char *path, struct stat *found) { return lstat(path, found); }
int softlane_lstat64(const char *path, struct stat64 *found) { return lstat64(path, found); }
int softlane_fstat(int file, struct stat *found) { return fstat(file, found); }
int softlane_fstat64(int file, struct stat64 *found) { return fstat64(file, found); }
int softlane_mknod(const char *path, mode_t mode, dev_t device) { return mknod(path, mode, device); }

// glibc 2.32 says with it that counts of references need no atomics. Ours always do.
char softlane___libc_single_threaded = 0;

// In place of glibc 2.33's figures of the heap, which only LLVM's timers ask for.
struct HeapFigures {
    size_t figures[10];
};
HeapFigures softlane_mallinfo2() { return {}; }

// zlib and zstd serve only compressed sections and profiles, which the driver neither writes nor reads.
#define UNUSED(name) \
    void softlane_##name() { abort(); }
UNUSED(compress2) UNUSED(compressBound) UNUSED(uncompress) UNUSED(crc32)
UNUSED(ZSTD_CCtx_setParameter) UNUSED(ZSTD_compress2) UNUSED(ZSTD_compressBound) UNUSED(ZSTD_createCCtx)
UNUSED(ZSTD_decompress) UNUSED(ZSTD_freeCCtx) UNUSED(ZSTD_getErrorName) UNUSED(ZSTD_isError)
}

#pragma GCC visibility pop
