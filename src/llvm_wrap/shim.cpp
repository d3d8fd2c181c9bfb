// What LLVM's C API lacks: questions about a CPU, and work on finished object files.

#include <llvm-c/TargetMachine.h>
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
