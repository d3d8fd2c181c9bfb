// Links object files with MCJIT, into memory that the caller provides.

#include <llvm/ADT/StringSet.h>
#include <llvm/ExecutionEngine/ExecutionEngine.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/RTDyldMemoryManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ObjectFile.h>

using namespace llvm;

namespace {

struct Bytes {
    const char *start;
    size_t size;
};

using Allocate = uint8_t *(*)(void *room, size_t size, unsigned alignment, const char *name);

class Memory final : public RTDyldMemoryManager {
public:
    Memory(Allocate allocate, void *room) : allocate(allocate), room(room) {}

    uint8_t *allocateCodeSection(uintptr_t size, unsigned alignment, unsigned, StringRef name) override {
        return allocate(room, size, alignment, name.str().c_str());
    }
    uint8_t *allocateDataSection(uintptr_t size, unsigned alignment, unsigned id, StringRef name, bool) override {
        return allocateCodeSection(size, alignment, id, name);
    }
    bool finalizeMemory(std::string *) override { return false; }
    // A stub would hold an absolute address, and all the objects are near each other.
    bool allowStubAllocation() const override { return false; }
    void registerEHFrames(uint8_t *, uint64_t, size_t) override {}

private:
    Allocate allocate;
    void *room;
};

using Objects = std::vector<std::unique_ptr<object::ObjectFile>>;

// MCJIT would take any other symbol from the host program, or die for it.
bool need_only_each_other(const Objects &objects) {
    StringSet<> defined, needed;
    for (const auto &object : objects) {
        for (const auto &symbol : object->symbols()) {
            auto flags = expectedToOptional(symbol.getFlags());
            auto name = expectedToOptional(symbol.getName());
            if (!flags || !name) return false;
            if (*flags & object::SymbolRef::SF_Undefined) needed.insert(*name);
            else if (*flags & object::SymbolRef::SF_Global) defined.insert(*name);
        }
    }
    return all_of(needed.keys(), [&](StringRef name) { return defined.contains(name); });
}

}  // namespace

// Returns null and sets `address` to that of `symbol`, or else returns what went wrong.
extern "C" const char *softlane_link(const Bytes *files, size_t count, const char *symbol,
                                     Allocate allocate, void *room, size_t *address) {
    Objects objects;
    for (const Bytes &file : ArrayRef(files, count)) {
        auto object = expectedToOptional(object::ObjectFile::createObjectFile({StringRef(file.start, file.size), "shader"}));
        if (!object) return "an object is damaged";
        objects.push_back(std::move(*object));
    }
    if (!need_only_each_other(objects)) return "the code calls a library";

    // The module that the engine is made from is taken back, so that it is not compiled.
    LLVMContext context;
    auto *empty = new Module("", context);
    EngineBuilder builder{std::unique_ptr<Module>(empty)};
    builder.setEngineKind(EngineKind::JIT).setMCJITMemoryManager(std::make_unique<Memory>(allocate, room));
    std::unique_ptr<ExecutionEngine> engine(builder.create());
    if (!engine) return "there is no engine for this machine";
    engine->removeModule(empty);
    // It would have gdb put breakpoints in code that is about to be copied elsewhere.
    engine->UnregisterJITEventListener(JITEventListener::createGDBRegistrationListener());
    for (auto &object : objects) engine->addObjectFile(std::move(object));
    *address = engine->getFunctionAddress(symbol);
    return *address ? nullptr : "no object defines the kernel";
}
