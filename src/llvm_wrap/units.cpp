// Divides a module into units that can be compiled apart, each on any thread.

#include <llvm-c/Core.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

using namespace llvm;

namespace {

// In instructions. Setting up the passes for a unit takes as long as compiling some hundred.
constexpr size_t SHORTEST_UNIT = 1500;

// A module that takes over the bodies of some functions of another.
class Unit final : ValueMaterializer {
public:
    explicit Unit(Module &whole) : module(whole.getName(), whole.getContext()) {
        module.setTargetTriple(whole.getTargetTriple());
        module.setDataLayout(whole.getDataLayout());
    }

    void take(Function &original) {
        auto *function = cast<Function>(map(&original));
        function->splice(function->end(), &original);
        for (auto [from, to] : zip(original.args(), function->args())) from.replaceAllUsesWith(&to);
        for (Instruction &instruction : instructions(function))
            for (Use &operand : instruction.operands())
                if (isa<GlobalValue, ConstantExpr, ConstantAggregate>(operand)) operand.set(map(operand));
    }

    SmallVector<char, 0> bitcode() const {
        SmallVector<char, 0> bytes;
        raw_svector_ostream stream(bytes);
        WriteBitcodeToFile(module, stream);
        return bytes;
    }

private:
    Module module;
    ValueToValueMapTy copies;

    Value *map(Value *value) { return MapValue(value, copies, RF_None, nullptr, this); }

    // Declares a function or a constant. The first unit that needs a constant also defines it.
    Value *materialize(Value *value) override {
        GlobalValue *copy = nullptr;
        if (auto *function = dyn_cast<Function>(value)) {
            auto *declared =
                Function::Create(function->getFunctionType(), GlobalValue::ExternalLinkage, function->getName(), module);
            declared->copyAttributesFrom(function);
            if (function->isIntrinsic()) return declared;
            copy = declared;
        } else if (auto *constant = dyn_cast<GlobalVariable>(value)) {
            Constant *contents = constant->hasInitializer() ? constant->getInitializer() : nullptr;
            auto *declared = new GlobalVariable(module, constant->getValueType(), true, GlobalValue::ExternalLinkage,
                                                contents, constant->getName());
            declared->setAlignment(constant->getAlign());
            constant->setInitializer(nullptr);
            copy = declared;
        } else {
            return nullptr;
        }
        // So that code reaches it by its distance, and not through a table of addresses.
        copy->setVisibility(GlobalValue::ProtectedVisibility);
        return copy;
    }
};

std::vector<std::vector<Function *>> group_functions(Module &module) {
    std::vector<std::vector<Function *>> groups;
    size_t size = SHORTEST_UNIT;
    for (Function &function : module) {
        if (function.isDeclaration()) continue;
        if (size >= SHORTEST_UNIT) groups.emplace_back(), size = 0;
        groups.back().push_back(&function);
        size += function.getInstructionCount();
    }
    return groups;
}

}  // namespace

// Hands `receive` the bitcode of each unit, and leaves the module fit only to be disposed of. A module
// that would be one unit stays as it is, and `receive` is not called.
extern "C" void softlane_divide(LLVMModuleRef module, void (*receive)(void *, const char *, size_t), void *receiver) {
    auto groups = group_functions(*unwrap(module));
    if (groups.size() < 2) return;
    for (const auto &group : groups) {
        Unit unit(*unwrap(module));
        for (Function *function : group) unit.take(*function);
        auto bytes = unit.bitcode();
        receive(receiver, bytes.data(), bytes.size());
    }
}
