// Cuts a very long function into pieces that it calls in turn. Several of LLVM's code generation
// passes take time that grows with the square of a function's size.

#include <llvm-c/Core.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

using namespace llvm;

namespace {

// In instructions. A call costs a copy of every live value, so only long functions are cut, and a
// loop only if it is longer than two pieces.
constexpr size_t PIECE = 2500;
constexpr size_t LONGEST_WHOLE_FUNCTION = 3 * PIECE;
constexpr size_t LONGEST_WHOLE_LOOP = 2 * PIECE;
constexpr size_t SHORTEST_PIECE = PIECE / 8;
constexpr size_t LONGEST_BLOCK = PIECE / 4;
// A piece that needs more stays where it is.
constexpr size_t MOST_ARGUMENTS = 128;

using Blocks = SetVector<BasicBlock *>;

size_t size_of(ArrayRef<BasicBlock *> blocks) {
    size_t size = 0;
    for (const BasicBlock *block : blocks) size += block->size();
    return size;
}

bool is_long(const Function &function) {
    return function.getInstructionCount() > LONGEST_WHOLE_FUNCTION;
}

// What is computed once, on entry, would have to be handed to its piece. Nothing there has an effect
// or reads memory that changes, so it can move to the one block that uses it.
void sink_from_entry(Function &function) {
    BasicBlock &entry = function.getEntryBlock();
    for (Instruction &instruction : make_early_inc_range(reverse(entry))) {
        if (isa<AllocaInst>(instruction) || instruction.use_empty()) continue;
        BasicBlock *target = cast<Instruction>(instruction.user_back())->getParent();
        auto is_there = [&](User *user) {
            return !isa<PHINode>(user) && cast<Instruction>(user)->getParent() == target;
        };
        if (target != &entry && all_of(instruction.users(), is_there))
            instruction.moveBefore(*target, target->getFirstInsertionPt());
    }
}

// From the end, since a split moves all that follows it.
void split_long_blocks(Function &function) {
    std::vector<Instruction *> cuts;
    for (BasicBlock &block : function) {
        size_t length = 0;
        for (Instruction &instruction : block) {
            if (isa<PHINode, AllocaInst>(instruction)) {
                length = 0;
                while (!cuts.empty() && cuts.back()->getParent() == &block) cuts.pop_back();
            } else if (++length % LONGEST_BLOCK == 0) {
                cuts.push_back(&instruction);
            }
        }
    }
    for (Instruction *cut : reverse(cuts)) cut->getParent()->splitBasicBlock(cut);
}

// Runs of blocks in program order, each entered only at its first.
std::vector<Blocks> find_pieces(Function &function) {
    DominatorTree dominators(function);
    LoopInfo loops(dominators);
    std::vector<Blocks> pieces;
    SmallPtrSet<BasicBlock *, 32> taken;
    Blocks piece;
    size_t size = 0;
    auto close = [&] {
        if (size >= SHORTEST_PIECE) pieces.push_back(piece);
        piece.clear();
        size = 0;
    };
    for (BasicBlock &block : function) {
        if (taken.contains(&block)) continue;
        Loop *loop = loops.getLoopFor(&block);
        Loop *headed = loop && loop->getHeader() == &block ? loop : nullptr;
        BasicBlock *alone = &block;
        ArrayRef<BasicBlock *> unit = headed ? headed->getBlocks() : ArrayRef(alone);
        size_t unit_size = size_of(unit);
        bool comes_before_header = loop && !headed && !taken.contains(loop->getHeader());
        if (comes_before_header) continue;
        taken.insert(&block);
        if (block.isEntryBlock() || succ_empty(&block) || unit_size > LONGEST_WHOLE_LOOP) {
            close();
            continue;
        }
        bool continues = all_of(predecessors(&block), [&](BasicBlock *from) {
            return piece.contains(from) || (headed && headed->contains(from));
        });
        if (!continues || size >= PIECE) close();
        piece.insert(unit.begin(), unit.end());
        taken.insert(unit.begin(), unit.end());
        size += unit_size;
    }
    close();
    return pieces;
}

}  // namespace

extern "C" bool softlane_has_long_function(LLVMModuleRef module) {
    return any_of(*unwrap(module), is_long);
}

extern "C" void softlane_outline(LLVMModuleRef module) {
    std::vector<Function *> long_functions;
    for (Function &function : *unwrap(module))
        if (is_long(function)) long_functions.push_back(&function);
    for (Function *function : long_functions) {
        // In a piece, a dead block's branches would become live ones.
        EliminateUnreachableBlocks(*function);
        sink_from_entry(*function);
        split_long_blocks(*function);
        std::vector<Blocks> pieces = find_pieces(*function);
        CodeExtractorAnalysisCache cache(*function);
        for (const Blocks &piece : pieces) {
            CodeExtractor extractor(piece.getArrayRef());
            SetVector<Value *> inputs, outputs;
            extractor.findInputsOutputs(inputs, outputs, {});
            if (extractor.isEligible() && inputs.size() + outputs.size() <= MOST_ARGUMENTS)
                extractor.extractCodeRegion(cache);
        }
    }
}
