//! Finds the private memory that a matrix is read from or written to. Compilers keep matrices in
//! variables, and working there spares each product copies that would take as long as it does.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::{MAX_COMPONENTS, Matrices, Tile};
use crate::ir::marks::Marking;
use crate::ir::{Pointer, Space, Type};
use crate::spirv_parse::{Id, Instruction, TypeId, TypeKind};
use crate::translate::spirv::{Result, Translator, integers};

/// How many instructions are searched for where a matrix comes from or goes.
const MAX_DISTANCE: usize = 64;

/// The memory for matrices that are in no variable.
#[derive(Default)]
pub struct Homes<'b> {
    spares: FxHashMap<TypeId, Spare<'b>>,
    /// The position of the `OpStore` that the latest result has made needless.
    forwarded_store: Option<u32>,
}

/// What each type of matrix has. Whatever is not used goes with the other unused variables.
struct Spare<'b> {
    elements: Pointer<'b>,
    /// The result that `elements` was last given, unless it has been given something else since.
    holds: Option<Id>,
    /// A word for each element.
    words: Pointer<'b>,
}

/// Where an instruction puts its result.
pub struct Destination<'b> {
    pub(super) tile: Tile<'b>,
    store: Option<u32>,
}

impl<'b> Translator<'b> {
    /// Sets memory aside at the start, since it is cleared each time that its declaration runs.
    pub(in super::super) fn declare_spare_matrices(&mut self) -> Result<()> {
        for declared in self.module.types() {
            if let TypeKind::CooperativeMatrix(matrix) = declared.kind
                && matrix.length <= MAX_COMPONENTS
            {
                self.progress.spend(1)?;
                let ty = self.module.ty(declared.id)?;
                let (elements, words) =
                    (self.allocate(ty)?.pointer, self.b.local(4 * matrix.length));
                self.matrices.homes.spares.insert(ty, Spare { elements, holds: None, words });
            }
        }
        Ok(())
    }

    /// Memory for a matrix of type `ty`, until the next one of that type needs it.
    pub(super) fn spare(&mut self, ty: TypeId) -> Result<Tile<'b>> {
        self.matrix_type(ty)?;
        let spare = self.matrices.homes.spare_of(ty);
        spare.holds = None;
        let elements = spare.elements.clone();
        self.tile(elements, ty)
    }

    /// Spare memory for a matrix of the shape of `ty`, with elements of the 32-bit type `word`.
    pub(super) fn spare_words(&mut self, ty: TypeId, word: Type) -> Result<Tile<'b>> {
        self.matrix_type(ty)?;
        let words = self.matrices.homes.spare_of(ty).words.clone();
        Ok(Tile { ty: word, ..self.tile(words, ty)? })
    }

    /// Memory that holds the operand `id` of `user`.
    pub(super) fn source(&mut self, user: &Instruction, id: Id) -> Result<Tile<'b>> {
        let value = self.value(id)?;
        self.matrix_type(value.ty)?;
        if let Some(pointer) = self.present_home(user, id, value.ty) {
            return self.tile(pointer, value.ty);
        }
        let spare = self.spare(value.ty)?;
        spare.set_elements(&self.flatten(&value)?);
        Ok(spare)
    }

    /// Where the value `id` was loaded from or computed, if it is still there when `user` runs.
    fn present_home(&self, user: &Instruction, id: Id, ty: TypeId) -> Option<Pointer<'b>> {
        let binary = &self.module.binary;
        let made = binary.definition(id).filter(|_| self.may_work_in_place())?;
        let is_near = |passes: &dyn Fn(&Instruction) -> bool| {
            let following = binary.instructions(made.position, user.next()).take(MAX_DISTANCE);
            let mut rest =
                following.skip(1).skip_while(|it| it.position < user.position && passes(it));
            rest.next().is_some_and(|inst| inst.position == user.position)
        };
        if made.op == Op::Load {
            let place = self.place(made.operands[0]).ok()?;
            let is_unchanged = is_near(&|inst| inst.op == Op::Load || self.is_addressing(inst));
            return (is_unchanged && place.pointer.space() == Space::Private)
                .then(|| place.pointer.clone());
        }
        let spare = &self.matrices.homes.spares[&ty];
        let follows_directly =
            |inst: &Instruction| !matches!(inst.op, Op::Label | Op::FunctionCall);
        (spare.holds == Some(id) && is_near(&follows_directly)).then(|| spare.elements.clone())
    }

    /// The variable that the result of `inst` is about to be stored in, or else spare memory.
    pub(super) fn destination(&mut self, inst: &Instruction) -> Result<Destination<'b>> {
        let (ty, binary) = (self.result_type(inst)?, &self.module.binary);
        if let Some(store) = self.final_store(inst) {
            // These have no effect, so it does no harm that they will be translated again.
            for step in binary.instructions(inst.next(), store.position) {
                if step.op != Op::ExtInst && self.is_addressing(&step) {
                    self.instruction(&step)?;
                }
            }
            let place = self.place(store.operands[0])?;
            if place.ty == ty && place.pointer.space() == Space::Private {
                let tile = self.tile(place.pointer.clone(), ty)?;
                return Ok(Destination { tile, store: Some(store.position) });
            }
        }
        Ok(Destination { tile: self.spare(ty)?, store: None })
    }

    /// Gives `inst` the result that it has put in its destination.
    pub(super) fn define_matrix(&mut self, inst: &Instruction, to: Destination<'b>) -> Result<()> {
        self.matrices.homes.forwarded_store = to.store;
        if to.store.is_none() {
            let ty = self.result_type(inst)?;
            self.matrices.homes.spare_of(ty).holds = Some(inst.result);
        }
        self.define_scalars(inst, to.tile.elements())
    }

    /// The store that the result of `inst` ends up in, if nothing before it could see a difference.
    /// glslang passes a result through a temporary variable on the way.
    fn final_store(&self, inst: &Instruction) -> Option<Instruction<'b>> {
        let binary = &self.module.binary;
        let following = binary.instructions(inst.next(), binary.words().len() as u32);
        // The id that holds the result, unless it has been stored since.
        let mut unstored = Some(inst.result);
        let mut latest = None::<Instruction>;
        for next in following.take(MAX_DISTANCE).filter(|next| !self.is_addressing(next)) {
            match (next.op, next.operands) {
                (Op::Store, &[_, stored, ..]) if Some(stored) == unstored => {
                    (unstored, latest) = (None, Some(next));
                }
                (Op::Load, &[pointer, ..])
                    if unstored.is_none()
                        && latest.is_some_and(|store| store.operands[0] == pointer) =>
                {
                    unstored = Some(next.result);
                }
                _ => break,
            }
        }
        latest.filter(|_| self.may_work_in_place())
    }

    /// Whether it is the kind of instruction that works out which variable is meant, and that
    /// neither reads nor writes a matrix.
    fn is_addressing(&self, inst: &Instruction) -> bool {
        let binary = &self.module.binary;
        let gives_scalar = || self.module.numbers_of(inst.result).is_some();
        let is_variable = |id| binary.definition(id).is_some_and(|it| it.op == Op::Variable);
        match inst.op {
            Op::Line | Op::NoLine | Op::AccessChain | Op::InBoundsAccessChain => true,
            Op::ExtInst => binary.is_non_semantic(inst),
            Op::Load => is_variable(inst.operands[0]) && gives_scalar(),
            op => (op == Op::Bitcast || integers::binary(op).is_some()) && gives_scalar(),
        }
    }

    /// Checked mode must see each load and store of a variable.
    fn may_work_in_place(&self) -> bool {
        self.marks.level() < Marking::Faults
    }
}

impl Matrices<'_> {
    /// Whether the instruction before has already done this `OpStore`.
    pub(in super::super) fn is_forwarded(&mut self, store: &Instruction) -> bool {
        self.homes.forwarded_store.take_if(|position| *position == store.position).is_some()
    }
}

impl<'b> Homes<'b> {
    fn spare_of(&mut self, ty: TypeId) -> &mut Spare<'b> {
        self.spares.get_mut(&ty).expect("every supported matrix has one")
    }
}
