// Cuts a long function into pieces, since many of LLVM's passes take time that grows with the square
// of a function's size.
//
// A piece is any run of blocks, so the shape of the control flow does not matter. It is a function
// `piece(frame, entry)` that starts at the block with that number, and leaves by a tail call of the
// next piece. Whatever two pieces share lives in the frame, on the stack of the original function.
//
// The control flow must be reducible, and a variable that a loop carries must be written before the
// loop.

#include <llvm-c/Core.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <set>

using namespace llvm;

namespace {

// In instructions. A cut costs a store and a load of every live value, so a loop stays whole if it can.
constexpr size_t LONGEST_WHOLE = 7000;
constexpr size_t SHORTEST_PIECE = 2000;
constexpr size_t LONGEST_PIECE = 3200;
constexpr size_t LONGEST_BLOCK = 200;
// The same for the blocks that the code generator gets, in any function.
constexpr size_t LONGEST_WHOLE_BLOCK = 1000;
constexpr size_t BLOCK_PART = 400;
// What a cut costs for each thing that crosses it. A variable would stay in memory at every use.
constexpr int64_t VALUE_COST = 1, JUMP_COST = 2, VARIABLE_COST = 4, LOOP_COST = int64_t(1) << 32;
constexpr uint64_t FRAME_ALIGNMENT = 64;

bool is_long(const Function &function) { return function.getInstructionCount() > LONGEST_WHOLE; }

// From the end, since a split moves all that follows it.
void split_long_blocks(Function &function) {
    std::vector<Instruction *> cuts;
    for (BasicBlock &block : function) {
        size_t length = 0;
        for (Instruction &instruction : block)
            if (!isa<PHINode>(instruction) && ++length % LONGEST_BLOCK == 0) cuts.push_back(&instruction);
    }
    for (Instruction *cut : reverse(cuts)) cut->getParent()->splitBasicBlock(cut);
}

// Moves an instruction to the one block that uses it, if its place makes no difference to it.
void sink(Instruction &instruction) {
    bool reads = instruction.mayReadFromMemory() && !instruction.hasMetadata(LLVMContext::MD_invariant_load);
    if (reads || instruction.mayHaveSideEffects() || isa<AllocaInst>(instruction) || instruction.use_empty()) return;
    BasicBlock *target = cast<Instruction>(instruction.user_back())->getParent();
    auto is_there = [&](User *user) { return !isa<PHINode>(user) && cast<Instruction>(user)->getParent() == target; };
    if (target != instruction.getParent() && all_of(instruction.users(), is_there))
        instruction.moveBefore(*target, target->getFirstInsertionPt());
}

// Leaves short blocks, and little in the first that later pieces would have to be handed.
void prepare(Function &function) {
    EliminateUnreachableBlocks(function);
    auto addresses = make_pointer_range(function.getEntryBlock());
    std::vector<Instruction *> on_entry(addresses.begin(), addresses.end());
    split_long_blocks(function);
    for (Instruction *instruction : reverse(on_entry)) sink(*instruction);
    split_long_blocks(function);
}

// The blocks of a function, in an order in which only a loop jumps back.
struct Layout {
    std::vector<BasicBlock *> blocks;
    DenseMap<const BasicBlock *, size_t> positions;
    // How many instructions come before each block, and before the end.
    std::vector<size_t> starts = {0};
    // The first and the last block of each way round a loop, the latest loop first.
    std::vector<std::pair<size_t, size_t>> loops;

    explicit Layout(Function &function) {
        SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> found;
        FindFunctionBackedges(function, found);
        DenseSet<std::pair<const BasicBlock *, const BasicBlock *>> back_edges(found.begin(), found.end());
        for (BasicBlock &next : function) {
            std::vector<BasicBlock *> waiting = {&next};
            while (!waiting.empty()) {
                BasicBlock *block = waiting.back();
                if (!positions.contains(block))
                    for (BasicBlock *from : predecessors(block))
                        if (!positions.contains(from) && !back_edges.contains({from, block})) waiting.push_back(from);
                if (waiting.back() != block) continue;
                waiting.pop_back();
                if (!positions.try_emplace(block, blocks.size()).second) continue;
                blocks.push_back(block);
                starts.push_back(starts.back() + block->size());
            }
        }
        for (auto [latch, header] : found) loops.emplace_back(positions[header], positions[latch]);
        sort(loops, std::greater<>());
    }

    size_t size(size_t first, size_t end) const { return starts[end] - starts[first]; }

    // The first and the last block that use a value, which has a use.
    std::pair<size_t, size_t> uses(const Value &value) const {
        size_t first = blocks.size(), last = 0;
        for (const User *user : value.users()) {
            size_t position = positions.lookup(cast<Instruction>(user)->getParent());
            first = std::min(first, position), last = std::max(last, position);
        }
        return {first, last};
    }
};

// What it would cost to cut before each block.
std::vector<int64_t> cut_costs(const Layout &layout) {
    std::vector<int64_t> costs(layout.blocks.size() + 1);
    auto crosses = [&](size_t first, size_t last, int64_t cost) {
        if (first < last) costs[first + 1] += cost, costs[last + 1] -= cost;
    };
    for (auto [position, block] : enumerate(layout.blocks)) {
        for (BasicBlock *to : successors(block)) crosses(position, layout.positions.lookup(to), JUMP_COST);
        for (Instruction &instruction : *block) {
            if (instruction.use_empty()) continue;
            auto [first, last] = layout.uses(instruction);
            if (isa<AllocaInst>(instruction)) crosses(first, last, VARIABLE_COST);
            else crosses(position, last, VALUE_COST);
        }
    }
    for (auto [first, last] : layout.loops)
        if (layout.size(first, last + 1) <= LONGEST_WHOLE) crosses(first, last, LOOP_COST);
    for (size_t position = 1; position < costs.size(); ++position) costs[position] += costs[position - 1];
    return costs;
}

// The first block of each piece.
std::set<size_t> choose_cuts(const Layout &layout) {
    std::vector<int64_t> costs = cut_costs(layout);
    std::set<size_t> cuts = {0};
    size_t count = layout.blocks.size(), start = 0;
    while (layout.size(start, count) > LONGEST_PIECE) {
        size_t best = count;
        for (size_t at = start + 1; at < count; ++at) {
            if (best != count && layout.size(start, at) > LONGEST_PIECE) break;
            bool may_cut = layout.size(start, at) >= SHORTEST_PIECE && costs[at] < LOOP_COST;
            if (may_cut && (best == count || costs[at] <= costs[best])) best = at;
        }
        if (best != count) cuts.insert(best);
        start = best;
    }
    // A loop that is cut starts a piece. So no value is used in its own piece after a visit to another.
    for (auto [first, last] : layout.loops)
        if (auto next = cuts.upper_bound(first); next != cuts.end() && *next <= last) cuts.insert(first);
    return cuts;
}

// Moves the blocks of a function into pieces, and leaves it only a call of the first.
class Cutter {
public:
    explicit Cutter(Function &function) : whole(function), b(function.getContext()) {}

    void cut(const Layout &layout, const std::set<size_t> &cuts) {
        Function *piece = nullptr;
        for (auto [position, block] : enumerate(layout.blocks)) {
            if (cuts.count(position)) piece = add_piece();
            piece->splice(piece->end(), &whole, block->getIterator());
        }
        b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", &whole));
        frame = b.CreateAlloca(b.getInt8Ty());
        first_call = call_piece(layout.blocks.front());
        add_return();

        for (BasicBlock *block : layout.blocks) redirect_jumps(*block);
        std::vector<Instruction *> instructions;
        for (Function *piece : pieces)
            for (BasicBlock &block : *piece) append_range(instructions, make_pointer_range(block));
        for (Argument &argument : whole.args()) share_value(argument, whole, first_call->getIterator());
        for (Instruction *instruction : instructions) {
            if (auto *variable = dyn_cast<AllocaInst>(instruction)) place_variable(*variable);
            else if (!instruction->use_empty())
                share_value(*instruction, *instruction->getFunction(), *instruction->getInsertionPointAfterDef());
        }
        finish_frame();
    }

private:
    Function &whole;
    IRBuilder<> b;
    std::vector<Function *> pieces;
    AllocaInst *frame = nullptr;
    CallInst *first_call = nullptr;
    uint64_t frame_bytes = 0, result_slot = 0;
    // For a block that other pieces jump to, its number and the block through which they come.
    DenseMap<BasicBlock *, std::pair<ConstantInt *, BasicBlock *>> entrances;
    // The block through which a piece leaves for a block of another.
    DenseMap<std::pair<Function *, BasicBlock *>, BasicBlock *> exits;
    DenseMap<PHINode *, uint64_t> phi_slots;

    Function *add_piece() {
        auto *type = FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getInt32Ty()}, false);
        std::string name = whole.getName().str() + ".piece" + std::to_string(pieces.size());
        auto *piece = Function::Create(type, GlobalValue::InternalLinkage, name, whole.getParent());
        piece->addFnAttrs(AttrBuilder(b.getContext(), whole.getAttributes().getFnAttrs()));
        b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", piece));
        auto *never = BasicBlock::Create(b.getContext(), "", piece);
        b.CreateSwitch(piece->getArg(1), never);
        b.SetInsertPoint(never);
        b.CreateUnreachable();
        return pieces.emplace_back(piece);
    }

    void add_return() {
        Type *type = whole.getReturnType();
        if (type->isVoidTy()) return void(b.CreateRetVoid());
        result_slot = add_slot(type);
        b.CreateRet(load(type, result_slot));
    }

    uint64_t add_slot(Type *type) {
        uint64_t bytes = whole.getDataLayout().getTypeAllocSize(type);
        uint64_t offset = alignTo(frame_bytes, std::min(PowerOf2Ceil(bytes), FRAME_ALIGNMENT));
        frame_bytes = offset + bytes;
        return offset;
    }

    Value *frame_here() {
        Function *here = b.GetInsertBlock()->getParent();
        return here == &whole ? cast<Value>(frame) : here->getArg(0);
    }

    Value *address(uint64_t slot) { return b.CreateConstInBoundsGEP1_64(b.getInt8Ty(), frame_here(), slot); }
    LoadInst *load(Type *type, uint64_t slot) { return b.CreateAlignedLoad(type, address(slot), Align(1)); }
    // Volatile, since LLVM would compare each with all the others in search of some to merge.
    void store(Value *value, uint64_t slot) { b.CreateAlignedStore(value, address(slot), Align(1), true); }

    std::pair<ConstantInt *, BasicBlock *> entrance(BasicBlock *target) {
        auto [found, is_new] = entrances.try_emplace(target);
        if (is_new) {
            auto *dispatch = cast<SwitchInst>(target->getParent()->getEntryBlock().getTerminator());
            auto *way_in = BasicBlock::Create(b.getContext(), "", target->getParent(), target);
            found->second = {b.getInt32(dispatch->getNumCases()), way_in};
            dispatch->addCase(found->second.first, way_in);
            BranchInst::Create(target, way_in);
        }
        return found->second;
    }

    CallInst *call_piece(BasicBlock *target) {
        return b.CreateCall(target->getParent(), {frame_here(), entrance(target).first});
    }

    BasicBlock *exit_to(BasicBlock *target, Function *from) {
        BasicBlock *&exit = exits[{from, target}];
        if (!exit) {
            b.SetInsertPoint(exit = BasicBlock::Create(b.getContext(), "", from));
            call_piece(target)->setTailCallKind(CallInst::TCK_MustTail);
            b.CreateRetVoid();
        }
        return exit;
    }

    void redirect_jumps(BasicBlock &block) {
        Instruction *last = block.getTerminator();
        if (auto *result = dyn_cast<ReturnInst>(last); result && result->getReturnValue()) {
            b.SetInsertPoint(last);
            store(result->getReturnValue(), result_slot);
            b.CreateRetVoid();
            return void(last->eraseFromParent());
        }
        for (unsigned index = 0; index < last->getNumSuccessors(); ++index) {
            BasicBlock *target = last->getSuccessor(index);
            if (target->getParent() == block.getParent()) continue;
            last->setSuccessor(index, exit_to(target, block.getParent()));
            for (PHINode &phi : target->phis()) pass_through_frame(phi, block);
        }
    }

    void pass_through_frame(PHINode &phi, BasicBlock &from) {
        auto [slot, is_new] = phi_slots.try_emplace(&phi);
        if (is_new) {
            slot->second = add_slot(phi.getType());
            b.SetInsertPoint(entrance(phi.getParent()).second->getTerminator());
            phi.addIncoming(load(phi.getType(), slot->second), b.GetInsertBlock());
        }
        b.SetInsertPoint(from.getTerminator());
        store(phi.removeIncomingValue(&from, false), slot->second);
    }

    // Has the uses of a value outside its `home` read it from the frame, where it is stored at `defined`.
    void share_value(Value &value, Function &home, BasicBlock::iterator defined) {
        std::optional<uint64_t> slot;
        for (Use &use : make_early_inc_range(value.uses())) {
            auto *user = cast<Instruction>(use.getUser());
            if (user->getFunction() == &home) continue;
            if (!slot) slot = add_slot(value.getType());
            auto *phi = dyn_cast<PHINode>(user);
            b.SetInsertPoint(phi ? phi->getIncomingBlock(use)->getTerminator() : user);
            LoadInst *copy = load(value.getType(), *slot);
            // Only `home` writes it, so it can be hoisted past any store here.
            copy->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(b.getContext(), {}));
            use.set(copy);
        }
        if (!slot) return;
        b.SetInsertPoint(defined->getParent(), defined);
        store(&value, *slot);
    }

    // A variable that one piece has to itself can still become values.
    void place_variable(AllocaInst &variable) {
        auto piece_of = [](User *user) { return cast<Instruction>(user)->getFunction(); };
        if (variable.use_empty()) return void(variable.eraseFromParent());
        Function *home = piece_of(variable.user_back());
        if (all_of(variable.users(), [&](User *user) { return piece_of(user) == home; }) && isAllocaPromotable(&variable))
            return variable.moveBefore(home->getEntryBlock().getTerminator());
        uint64_t slot = add_slot(variable.getAllocatedType());
        SmallDenseMap<Function *, Value *> addresses;
        for (Use &use : make_early_inc_range(variable.uses())) {
            Value *&place = addresses[piece_of(use.getUser())];
            b.SetInsertPoint(piece_of(use.getUser())->getEntryBlock().getTerminator());
            if (!place) place = address(slot);
            use.set(place);
        }
        variable.eraseFromParent();
    }

    void finish_frame() {
        frame_bytes = alignTo(frame_bytes + 1, FRAME_ALIGNMENT);
        frame->setAllocatedType(ArrayType::get(b.getInt8Ty(), frame_bytes));
        frame->setAlignment(Align(FRAME_ALIGNMENT));
        for (Function *piece : pieces) {
            piece->addDereferenceableParamAttr(0, frame_bytes);
            piece->addParamAttr(0, Attribute::getWithAlignment(b.getContext(), Align(FRAME_ALIGNMENT)));
        }
    }
};

}  // namespace

// Returns whether it changed anything.
extern "C" bool softlane_cut_long_functions(LLVMModuleRef module) {
    std::vector<Function *> long_functions;
    for (Function &function : *unwrap(module))
        if (is_long(function)) long_functions.push_back(&function);
    for (Function *function : long_functions) {
        prepare(*function);
        Layout layout(*function);
        if (std::set<size_t> cuts = choose_cuts(layout); cuts.size() > 1) Cutter(*function).cut(layout, cuts);
    }
    return !long_functions.empty();
}

// Selecting and scheduling instructions take time that grows with the square of a block's length.
extern "C" void softlane_split_long_blocks(LLVMModuleRef module) {
    std::vector<Instruction *> cuts;
    for (Function &function : *unwrap(module)) {
        for (BasicBlock &block : function) {
            if (block.size() <= LONGEST_WHOLE_BLOCK) continue;
            size_t length = 0, first_cut = cuts.size();
            for (Instruction &instruction : block) {
                if (isa<PHINode, AllocaInst>(instruction)) length = 0, cuts.resize(first_cut);
                else if (++length % BLOCK_PART == 0 && !instruction.isTerminator()) cuts.push_back(&instruction);
            }
        }
    }
    // LLVM does not merge a block whose address is taken. Each still runs straight into the next.
    for (Instruction *cut : reverse(cuts)) BlockAddress::get(cut->getParent()->splitBasicBlock(cut));
}
