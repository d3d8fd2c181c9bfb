//! Writes the instructions of one function. Nothing here sets a flag that could make poison.

use std::cell::Cell;
use std::ffi::c_char;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage};

use super::handles::llvm;
use super::module::MAX_FRAME_BYTES;
use super::{
    AtomicOp, AtomicOrdering, Block, IntPredicate, Module, Opcode, RealPredicate, Type, Value,
};

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder<'m> {
    pub module: &'m Module,
    pub(super) function: Value<'m>,
    raw: LLVMBuilderRef,
    /// The source location of the instructions that follow. It is null without debug information.
    location: Cell<LLVMMetadataRef>,
}

macro_rules! binary_operations {
    ($($name:ident $opcode:ident),*) => {$(
        pub fn $name(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
            self.binary(Opcode::$opcode, a, b)
        }
    )*};
}

/// Blocks and branches.
impl<'m> Builder<'m> {
    /// Adds a function to `module`, and starts in its first block.
    pub fn new(module: &'m Module, name: &str, parameters: &[Type<'m>]) -> Self {
        let function = module.add_function(name, parameters);
        let raw = llvm!(LLVMCreateBuilderInContext(module.context));
        let builder = Self { module, function, raw, location: Cell::new(std::ptr::null_mut()) };
        builder.move_to(builder.new_block());
        builder
    }

    /// Like [`Self::new`], for a function that only the module calls, and that is never inlined. Its
    /// frame may take this share of the stack that a chain of such calls has.
    pub fn internal(module: &'m Module, name: &str, parameters: &[Type<'m>], share: f64) -> Self {
        let builder = Self::new(module, name, parameters);
        let (function, context) = (builder.function.0, module.context);
        llvm!(LLVMSetLinkage(function, LLVMLinkage::LLVMInternalLinkage));
        let (key, bytes) = ("warn-stack-size", (share * f64::from(MAX_FRAME_BYTES / 2)) as u32);
        let (bytes, never_inline) = (bytes.to_string(), "noinline");
        let max_frame = llvm!(LLVMCreateStringAttribute(
            context,
            key.as_ptr().cast(),
            key.len() as u32,
            bytes.as_ptr().cast(),
            bytes.len() as u32
        ));
        let kind = llvm!(LLVMGetEnumAttributeKindForName(
            never_inline.as_ptr().cast(),
            never_inline.len()
        ));
        for attribute in [max_frame, llvm!(LLVMCreateEnumAttribute(context, kind, 0))] {
            llvm!(LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute));
        }
        builder
    }

    /// The address of the function that is being written.
    pub fn function(&self) -> Value<'m> {
        self.function
    }

    pub fn parameter(&self, index: u32) -> Value<'m> {
        assert!(index < llvm!(LLVMCountParams(self.function.0)));
        Value::new(llvm!(LLVMGetParam(self.function.0, index)))
    }

    pub fn new_block(&self) -> Block<'m> {
        Block::new(llvm!(LLVMAppendBasicBlockInContext(
            self.module.context,
            self.function.0,
            UNNAMED
        )))
    }

    pub fn block(&self) -> Block<'m> {
        Block::new(llvm!(LLVMGetInsertBlock(self.raw)))
    }

    /// Goes on at the end of `block`, but before its terminator if it has one.
    pub fn move_to(&self, block: Block<'m>) {
        // Code that is put before a terminator takes its location, until the next move.
        llvm!(LLVMSetCurrentDebugLocation2(self.raw, self.location.get()));
        llvm!(LLVMPositionBuilder(self.raw, block.0, LLVMGetBasicBlockTerminator(block.0)));
    }

    pub(super) fn set_location(&self, location: LLVMMetadataRef) {
        self.location.set(location);
        llvm!(LLVMSetCurrentDebugLocation2(self.raw, location));
    }

    /// Goes on in the empty `block`, and puts it after the current one.
    pub fn continue_in(&self, block: Block<'m>) {
        llvm!(LLVMMoveBasicBlockAfter(block.0, self.block().0));
        self.move_to(block);
    }

    pub fn jump(&self, target: Block<'m>) {
        llvm!(LLVMBuildBr(self.raw, target.0));
    }

    pub fn branch(&self, condition: Value<'m>, then: Block<'m>, otherwise: Block<'m>) {
        llvm!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0));
    }

    /// A branch that nearly always goes to `then`.
    pub fn branch_likely(&self, condition: Value<'m>, then: Block<'m>, otherwise: Block<'m>) {
        let branch = llvm!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0));
        let name = "branch_weights";
        let name =
            llvm!(LLVMMDStringInContext2(self.module.context, name.as_ptr().cast(), name.len()));
        let weight = |weight| llvm!(LLVMValueAsMetadata(self.u32(weight).0));
        self.annotate(branch, "prof", &mut [name, weight(1000), weight(1)]);
    }

    /// Calls the C function at an address. It returns nothing.
    pub fn call(&self, function: Value<'m>, args: &[Value<'m>]) {
        let (types, count): (Vec<_>, _) =
            (args.iter().map(|arg| arg.ty()).collect(), args.len() as u32);
        let void = llvm!(LLVMVoidTypeInContext(self.module.context));
        let ty = llvm!(LLVMFunctionType(void, Type::list(&types), count, 0));
        llvm!(LLVMBuildCall2(self.raw, ty, function.0, Value::list(args), count, UNNAMED));
    }

    pub fn ret(&self) {
        llvm!(LLVMBuildRetVoid(self.raw));
    }

    /// A phi with these inputs, of which there is at least one.
    pub fn phi(&self, inputs: &[(Value<'m>, Block<'m>)]) -> Value<'m> {
        let phi = Value::new(llvm!(LLVMBuildPhi(self.raw, inputs[0].0.ty().0, UNNAMED)));
        inputs.iter().for_each(|&(value, block)| self.add_input(phi, value, block));
        phi
    }

    pub fn add_input(&self, phi: Value<'m>, mut value: Value<'m>, mut block: Block<'m>) {
        assert!(!llvm!(LLVMIsAPHINode(phi.0)).is_null());
        llvm!(LLVMAddIncoming(phi.0, &mut value.0, &mut block.0, 1));
    }

    fn annotate(&self, instruction: LLVMValueRef, kind: &str, items: &mut [LLVMMetadataRef]) {
        let context = self.module.context;
        let kind =
            llvm!(LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32));
        let node = llvm!(LLVMMDNodeInContext2(context, items.as_mut_ptr(), items.len()));
        llvm!(LLVMSetMetadata(instruction, kind, LLVMMetadataAsValue(context, node)));
    }
}

/// Arithmetic, on scalars and vectors alike.
impl<'m> Builder<'m> {
    pub fn u32(&self, value: u32) -> Value<'m> {
        self.module.int_type(32).constant(value.into())
    }

    pub fn u64(&self, value: u64) -> Value<'m> {
        self.module.int_type(64).constant(value)
    }

    pub fn binary(&self, opcode: Opcode, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        Value::new(llvm!(LLVMBuildBinOp(self.raw, opcode, a.0, b.0, UNNAMED)))
    }

    binary_operations!(add LLVMAdd, sub LLVMSub, mul LLVMMul, and LLVMAnd, or LLVMOr, xor LLVMXor,
        shl LLVMShl, lshr LLVMLShr, ashr LLVMAShr);

    pub fn not(&self, a: Value<'m>) -> Value<'m> {
        self.xor(a, a.ty().ones())
    }

    pub fn fneg(&self, a: Value<'m>) -> Value<'m> {
        Value::new(llvm!(LLVMBuildFNeg(self.raw, a.0, UNNAMED)))
    }

    pub fn icmp(&self, predicate: IntPredicate, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        Value::new(llvm!(LLVMBuildICmp(self.raw, predicate, a.0, b.0, UNNAMED)))
    }

    pub fn fcmp(&self, predicate: RealPredicate, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        Value::new(llvm!(LLVMBuildFCmp(self.raw, predicate, a.0, b.0, UNNAMED)))
    }

    pub fn eq(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.icmp(IntPredicate::LLVMIntEQ, a, b)
    }

    pub fn ult(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.icmp(IntPredicate::LLVMIntULT, a, b)
    }

    pub fn slt(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.icmp(IntPredicate::LLVMIntSLT, a, b)
    }

    pub fn is_nonzero(&self, a: Value<'m>) -> Value<'m> {
        self.icmp(IntPredicate::LLVMIntNE, a, a.ty().zero())
    }

    pub fn select(&self, condition: Value<'m>, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        Value::new(llvm!(LLVMBuildSelect(self.raw, condition.0, a.0, b.0, UNNAMED)))
    }

    pub fn cast(&self, opcode: Opcode, a: Value<'m>, to: Type<'m>) -> Value<'m> {
        Value::new(llvm!(LLVMBuildCast(self.raw, opcode, a.0, to.0, UNNAMED)))
    }

    pub fn bitcast(&self, a: Value<'m>, to: Type<'m>) -> Value<'m> {
        self.cast(Opcode::LLVMBitCast, a, to)
    }

    /// Truncates or extends each lane of an integer to `bits`.
    pub fn resize(&self, a: Value<'m>, bits: u32, signed: bool) -> Value<'m> {
        let to = a.ty().with_int(bits);
        Value::new(llvm!(LLVMBuildIntCast2(self.raw, a.0, to.0, signed.into(), UNNAMED)))
    }

    /// Calls an intrinsic. `overloads` are the types that complete its name.
    pub fn intrinsic(&self, name: &str, overloads: &[Type<'m>], args: &[Value<'m>]) -> Value<'m> {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert_ne!(id, 0, "no intrinsic {name}");
        let (types, count) = (Type::list(overloads), overloads.len());
        let callee = llvm!(LLVMGetIntrinsicDeclaration(self.module.raw, id, types, count));
        let ty = llvm!(LLVMGlobalGetValueType(callee));
        let count = args.len() as u32;
        Value::new(llvm!(LLVMBuildCall2(self.raw, ty, callee, Value::list(args), count, UNNAMED)))
    }

    /// Calls an intrinsic that is overloaded on the type of its first operand.
    pub fn generic(&self, name: &str, args: &[Value<'m>]) -> Value<'m> {
        self.intrinsic(name, &[args[0].ty()], args)
    }
}

/// Lanes.
impl<'m> Builder<'m> {
    /// `lane` must be within the vector.
    pub fn extract(&self, vector: Value<'m>, lane: Value<'m>) -> Value<'m> {
        Value::new(llvm!(LLVMBuildExtractElement(self.raw, vector.0, lane.0, UNNAMED)))
    }

    pub fn insert(&self, vector: Value<'m>, value: Value<'m>, lane: u32) -> Value<'m> {
        Value::new(llvm!(LLVMBuildInsertElement(
            self.raw,
            vector.0,
            value.0,
            self.u32(lane).0,
            UNNAMED
        )))
    }

    pub fn splat(&self, value: Value<'m>, lanes: u32) -> Value<'m> {
        let ty = value.ty().vector(lanes);
        let unused = Value::new(llvm!(LLVMGetPoison(ty.0)));
        let first = self.insert(unused, value, 0);
        let zeros = ty.with_int(32).zero();
        Value::new(llvm!(LLVMBuildShuffleVector(self.raw, first.0, unused.0, zeros.0, UNNAMED)))
    }

    /// Picks lanes from `a` followed by `b`.
    pub fn shuffle(
        &self,
        a: Value<'m>,
        b: Value<'m>,
        lanes: impl IntoIterator<Item = u32>,
    ) -> Value<'m> {
        let lanes = self.module.int_type(32).constants(lanes.into_iter().map(u64::from));
        Value::new(llvm!(LLVMBuildShuffleVector(self.raw, a.0, b.0, lanes.0, UNNAMED)))
    }

    /// Picks lanes from `a`.
    pub fn pick(&self, a: Value<'m>, lanes: impl IntoIterator<Item = u32>) -> Value<'m> {
        self.shuffle(a, Value::new(llvm!(LLVMGetPoison(a.ty().0))), lanes)
    }

    /// Cuts a vector into pieces of `lanes`.
    pub fn split(&self, vector: Value<'m>, lanes: u32) -> Vec<Value<'m>> {
        match vector.ty().lanes() {
            Some(all) if all > lanes => {
                (0..all / lanes).map(|at| self.pick(vector, at * lanes..(at + 1) * lanes)).collect()
            }
            _ => vec![vector],
        }
    }

    /// Joins vectors of one type, of which there is a power of two.
    pub fn concat(&self, pieces: &[Value<'m>]) -> Value<'m> {
        if let &[whole] = pieces {
            return whole;
        }
        let (low, high) = pieces.split_at(pieces.len() / 2);
        let (low, high) = (self.concat(low), self.concat(high));
        self.shuffle(low, high, 0..2 * low.ty().lanes().unwrap_or(1))
    }
}

/// Memory. Accesses claim no alignment, atomic ones aside.
impl<'m> Builder<'m> {
    /// Stack space, which lasts for the whole function.
    pub fn alloca(&self, ty: Type<'m>) -> Value<'m> {
        let here = self.block();
        let entry = llvm!(LLVMGetEntryBasicBlock(self.function.0));
        llvm!(LLVMPositionBuilder(self.raw, entry, LLVMGetFirstInstruction(entry)));
        let alloca = llvm!(LLVMBuildAlloca(self.raw, ty.0, UNNAMED));
        llvm!(LLVMSetAlignment(alloca, ty.bytes().next_power_of_two().min(32)));
        self.move_to(here);
        Value::new(alloca)
    }

    /// `pointer` plus a signed number of bytes.
    pub fn offset(&self, pointer: Value<'m>, mut bytes: Value<'m>) -> Value<'m> {
        let byte = self.module.int_type(8);
        Value::new(llvm!(LLVMBuildGEP2(self.raw, byte.0, pointer.0, &mut bytes.0, 1, UNNAMED)))
    }

    pub fn load(&self, ty: Type<'m>, pointer: Value<'m>) -> Value<'m> {
        self.load_with(ty, pointer, false)
    }

    pub fn load_with(&self, ty: Type<'m>, pointer: Value<'m>, volatile: bool) -> Value<'m> {
        let load = llvm!(LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED));
        Self::qualify(load, 1, volatile)
    }

    /// Loads from memory that does not change while the function runs.
    pub fn load_invariant(&self, ty: Type<'m>, pointer: Value<'m>) -> Value<'m> {
        let load = self.load(ty, pointer);
        self.annotate(load.0, "invariant.load", &mut []);
        load
    }

    pub fn store(&self, value: Value<'m>, pointer: Value<'m>) {
        self.store_with(value, pointer, false);
    }

    pub fn store_with(&self, value: Value<'m>, pointer: Value<'m>, volatile: bool) {
        Self::qualify(llvm!(LLVMBuildStore(self.raw, value.0, pointer.0)), 1, volatile);
    }

    pub fn atomic_load(
        &self,
        ty: Type<'m>,
        pointer: Value<'m>,
        order: AtomicOrdering,
    ) -> Value<'m> {
        let load = llvm!(LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED));
        llvm!(LLVMSetOrdering(load, order));
        Self::qualify(load, ty.bytes(), true)
    }

    pub fn atomic_store(&self, value: Value<'m>, pointer: Value<'m>, order: AtomicOrdering) {
        let store = llvm!(LLVMBuildStore(self.raw, value.0, pointer.0));
        llvm!(LLVMSetOrdering(store, order));
        Self::qualify(store, value.ty().bytes(), true);
    }

    /// Returns the old value.
    pub fn atomic_update(
        &self,
        op: AtomicOp,
        pointer: Value<'m>,
        value: Value<'m>,
        order: AtomicOrdering,
    ) -> Value<'m> {
        Value::new(llvm!(LLVMBuildAtomicRMW(self.raw, op, pointer.0, value.0, order, 0)))
    }

    /// Returns the old value. `orders` are for success and for failure.
    pub fn compare_exchange(
        &self,
        pointer: Value<'m>,
        expected: Value<'m>,
        new: Value<'m>,
        orders: [AtomicOrdering; 2],
    ) -> Value<'m> {
        let pair = llvm!(LLVMBuildAtomicCmpXchg(
            self.raw, pointer.0, expected.0, new.0, orders[0], orders[1], 0
        ));
        Value::new(llvm!(LLVMBuildExtractValue(self.raw, pair, 0, UNNAMED)))
    }

    pub fn fence(&self, order: AtomicOrdering) {
        llvm!(LLVMBuildFence(self.raw, order, 0, UNNAMED));
    }

    /// Keeps LLVM from moving accesses past this point. It is no instruction.
    pub fn compiler_fence(&self) {
        let order = AtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent;
        llvm!(LLVMBuildFence(self.raw, order, 1, UNNAMED));
    }

    fn qualify(access: LLVMValueRef, alignment: u32, volatile: bool) -> Value<'m> {
        llvm!(LLVMSetAlignment(access, alignment));
        llvm!(LLVMSetVolatile(access, volatile.into()));
        Value::new(access)
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}
