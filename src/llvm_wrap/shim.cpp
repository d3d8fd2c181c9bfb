// What LLVM's C API lacks: questions about a CPU, and work on finished object files.

#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/ExecutionEngine/ExecutionEngine.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Target/TargetMachine.h>

static const llvm::MCSubtargetInfo &subtarget(LLVMTargetMachineRef machine) {
    return *reinterpret_cast<llvm::TargetMachine *>(machine)->getMCSubtargetInfo();
}

extern "C" bool softlane_knows_cpu(LLVMTargetMachineRef machine, const char *cpu) {
    return subtarget(machine).isCPUStringValid(cpu);
}

// `feature` is one that the architecture knows, with a plus sign before it.
extern "C" bool softlane_has_feature(LLVMTargetMachineRef machine, const char *feature) {
    return subtarget(machine).checkFeatures(feature);
}

// Null if the bytes are not an object file. They must outlive the result.
static std::unique_ptr<llvm::object::ObjectFile> read_object(const char *bytes, size_t size) {
    llvm::MemoryBufferRef buffer(llvm::StringRef(bytes, size), "shader");
    auto object = llvm::object::ObjectFile::createObjectFile(buffer);
    return llvm::expectedToOptional(std::move(object)).value_or(nullptr);
}

extern "C" size_t softlane_loaded_size(const char *bytes, size_t size) {
    size_t total = 0;
    if (auto object = read_object(bytes, size))
        for (const auto &section : object->sections())
            if (section.isText() || section.isData()) total += section.getSize();
    return total;
}

extern "C" void softlane_place_section(char *bytes, size_t size, const char *name, size_t address) {
    using Header = llvm::object::ELF64LE::Shdr;
    auto object = read_object(bytes, size);
    auto *elf = llvm::dyn_cast_or_null<llvm::object::ELF64LEObjectFile>(object.get());
    if (!elf) return;
    for (const auto &section : elf->sections())
        if (llvm::expectedToOptional(section.getName()) == llvm::StringRef(name))
            const_cast<Header *>(elf->getSection(section.getRawDataRefImpl()))->sh_addr = address;
}

// The bytes must outlive the engine. Returns false if they are not an object file, or if they refer
// to a symbol outside themselves, which MCJIT would take from the host program or die for.
extern "C" bool softlane_add_object(LLVMExecutionEngineRef engine, const char *bytes, size_t size) {
    auto object = read_object(bytes, size);
    if (!object) return false;
    for (const auto &symbol : object->symbols()) {
        auto flags = llvm::expectedToOptional(symbol.getFlags());
        if (!flags || *flags & llvm::object::SymbolRef::SF_Undefined) return false;
    }
    // It would have gdb put breakpoints in code that is about to be copied elsewhere.
    llvm::unwrap(engine)->UnregisterJITEventListener(llvm::JITEventListener::createGDBRegistrationListener());
    llvm::unwrap(engine)->addObjectFile(std::move(object));
    return true;
}
