// What LLVM's C API lacks: giving MCJIT an object file that is already compiled.

#include <llvm-c/ExecutionEngine.h>
#include <llvm/ExecutionEngine/ExecutionEngine.h>
#include <llvm/Object/ObjectFile.h>

// The bytes must outlive the engine. Returns false if they are not an object file.
extern "C" bool softlane_add_object(LLVMExecutionEngineRef engine, const char *bytes, size_t size) {
    llvm::MemoryBufferRef buffer(llvm::StringRef(bytes, size), "shader");
    auto object = llvm::object::ObjectFile::createObjectFile(buffer);
    if (!object) {
        llvm::consumeError(object.takeError());
        return false;
    }
    llvm::unwrap(engine)->addObjectFile(std::move(*object));
    return true;
}
