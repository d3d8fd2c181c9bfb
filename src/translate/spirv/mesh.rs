//! What task and mesh shaders have and compute shaders lack. Their outputs are workgroup memory, from which
//! the code around the shader takes them.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use super::places::Place;
use super::stage::{Outputs, Word, load_words};
use super::{Result, Translator, limits};
use crate::ir::{Builder, Expr, Pointer, Type};
use crate::spirv_parse::{Annotated, Global, Id, Instruction, Scalar, TypeId, TypeKind, invalid};

const COUNTS_BYTES: u32 = 64;

pub struct MeshStage {
    is_task: bool,
    pub outputs: MeshOutputs,
}

/// Where in workgroup memory a task or a mesh shader leaves its results.
#[derive(Clone, Default)]
pub struct MeshOutputs {
    counts: u32,
    payload: Extent,
    scalars: Vec<OutputScalar>,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    start: u32,
    bytes: u32,
}

/// One scalar of each element of an array.
#[derive(Clone, Copy)]
struct OutputScalar {
    word: Word,
    scalar: Scalar,
    is_of_primitives: bool,
    array: Extent,
    stride: u32,
    offset: u32,
}

impl MeshStage {
    pub fn of(model: ExecutionModel) -> Option<Self> {
        let is_task = model == ExecutionModel::TaskEXT;
        (is_task || model == ExecutionModel::MeshEXT)
            .then(|| Self { is_task, outputs: MeshOutputs::default() })
    }
}

impl MeshOutputs {
    /// The operands of `OpEmitMeshTasksEXT` or `OpSetMeshOutputsEXT`, which only the first invocation writes.
    /// Four words that the shader does not use follow the first four.
    pub fn counts<'b>(&self, b: &'b Builder) -> Pointer<'b> {
        b.shared(self.counts, COUNTS_BYTES)
    }

    /// What a task shader writes, or a mesh shader reads. It is whole words.
    pub fn payload_bytes(&self) -> u32 {
        self.payload.bytes
    }

    /// That of a task shader.
    pub fn payload<'b>(&self, b: &'b Builder) -> Pointer<'b> {
        b.shared(self.payload.start, self.payload.bytes)
    }

    pub fn primitive_words(&self) -> impl Iterator<Item = Word> {
        self.scalars.iter().filter(|it| it.is_of_primitives).map(|it| it.word)
    }

    /// The outputs of a vertex, and those of a primitive. One past its array is zeros.
    pub fn load<'b>(&self, vertex: Option<Expr<'b>>, primitive: Option<Expr<'b>>) -> Outputs<'b> {
        let mut outputs = Outputs::default();
        for &OutputScalar { word, scalar, is_of_primitives, array, stride, offset } in &self.scalars
        {
            let Some(index) = (if is_of_primitives { primitive } else { vertex }) else { continue };
            let place = index.builder().shared(array.start, array.bytes).index(index, stride);
            outputs.words.extend(
                [word, word.next()].into_iter().zip(load_words(&place.offset(offset), scalar)),
            );
        }
        outputs
    }
}

impl<'b> Translator<'b> {
    /// Places the counts at `end`, and moves that.
    pub(super) fn begin_mesh(&mut self, end: &mut u64) -> Result<()> {
        let Some(stage) = &mut self.mesh else { return Ok(()) };
        limits::WORKGROUP_BYTES.check(*end)?;
        stage.outputs.counts = (*end as u32).next_multiple_of(COUNTS_BYTES);
        *end = (stage.outputs.counts + COUNTS_BYTES).into();
        self.set_counts(&[self.b.u32(0); 3]);
        Ok(())
    }

    /// An output or a payload. What is in workgroup memory starts as zeros.
    pub(super) fn mesh_variable(&mut self, global: &Global, end: &mut u64) -> Result<Place<'b>> {
        self.types.check_has_values(global.ty)?;
        if self.types[global.ty].has_logical_pointers {
            return Err(invalid!("a stage cannot pass on a pointer"));
        }
        let (is_task, bytes) = (self.mesh_stage()?.is_task, self.types[global.ty].bytes);
        limits::WORKGROUP_BYTES.check(bytes.into())?;
        let (is_payload, whole_words) =
            (global.class != StorageClass::Output, bytes.next_multiple_of(4));
        if is_payload && !is_task {
            let payload = &mut self.mesh_stage()?.outputs.payload;
            payload.bytes = payload.bytes.max(whole_words);
            let payload = self.graphics_mut()?.stage.payload().expect("a mesh stage has one");
            return Ok(Place::new(payload, global.ty));
        }
        let place = self.workgroup_variable(global, Some(0), end)?;
        let extent = Extent { start: *end as u32 - bytes, bytes: whole_words };
        match self.module[global.ty] {
            _ if is_payload => self.mesh_stage()?.outputs.payload = extent,
            TypeKind::Array { element, .. } if !is_task => {
                self.add_outputs(global, element, extent)?
            }
            _ => {
                return Err(invalid!(
                    "it must be an array of a mesh shader, over vertices or primitives"
                ));
            }
        }
        Ok(place)
    }

    fn add_outputs(&mut self, global: &Global, element: TypeId, array: Extent) -> Result<()> {
        let (binary, stride) = (&self.module.binary, self.types[element].bytes);
        let first_member =
            Annotated::member(self.module.type_id(self.types.innermost(element).0), 0);
        let is_decorated = [global.id.into(), first_member]
            .into_iter()
            .any(|it| binary.is_decorated(it, Decoration::PerPrimitiveEXT));
        let (members, used) = (&self.types[element].members, self.used_members(global.id));
        let is_used =
            |offset: u32| match (&used, members.iter().rposition(|member| member.1 <= offset)) {
                (Some(used), Some(member)) => used.contains(&(member as i128)),
                _ => true,
            };
        let cells = self.assign_locations(global.id, element)?;
        let scalars = cells.iter().filter(|cell| is_used(cell.offset)).map(|cell| OutputScalar {
            word: cell.word,
            scalar: cell.scalar,
            is_of_primitives: is_decorated || is_of_primitives(cell.word),
            array,
            stride,
            offset: cell.offset,
        });
        let scalars: Vec<_> = scalars.collect();
        self.mesh_stage()?.outputs.scalars.extend(scalars);
        Ok(())
    }

    /// The members of an array of blocks that any instruction names, unless one may reach them all. Producers
    /// declare every built-in, and a layer costs time even if it is 0.
    fn used_members(&self, variable: Id) -> Option<Vec<i128>> {
        let (binary, mut used) = (&self.module.binary, Vec::new());
        for inst in binary.in_functions().filter(|inst| inst.operands.contains(&variable)) {
            let mut is_named = false;
            binary.for_each_id(&inst, |id| is_named |= id == variable).ok()?;
            match (inst.op, inst.operands) {
                _ if !is_named || binary.is_non_semantic(&inst) => {}
                (Op::AccessChain | Op::InBoundsAccessChain, &[_, _, member, ..]) => {
                    used.push(self.module.integer_constant(member).ok()?);
                }
                _ => return None,
            }
        }
        Some(used)
    }

    pub(super) fn set_mesh_outputs(&mut self, inst: &Instruction) -> Result<()> {
        self.give_counts(inst.operands, false)
    }

    pub(super) fn emit_mesh_tasks(&mut self, inst: &Instruction) -> Result<()> {
        self.give_counts(&inst.operands[..3], true)?;
        self.b.exit(self.graphics_mut()?.exit);
        Ok(())
    }

    fn give_counts(&mut self, ids: &[Id], needs_task: bool) -> Result<()> {
        if self.mesh_stage()?.is_task != needs_task {
            return Err(wrong_stage());
        }
        let counts = ids.iter().map(|&id| Ok(self.integer(id)?.resize_unsigned(Type::I32)));
        self.set_counts(&counts.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    fn set_counts(&self, counts: &[Expr<'b>]) {
        let Some(stage) = &self.mesh else { return };
        let first = stage.outputs.counts(self.b);
        self.b.when(self.b.invocation_index().eq(0), || {
            (0..).zip(counts).for_each(|(at, &count)| first.offset(4 * at).store(count));
        });
    }

    fn mesh_stage(&mut self) -> Result<&mut MeshStage> {
        self.mesh.as_mut().ok_or_else(wrong_stage)
    }
}

fn is_of_primitives(word: Word) -> bool {
    use BuiltIn::*;
    matches!(word, Word::BuiltIn(name, _) if !matches!(name, Position | PointSize | ClipDistance | CullDistance))
}

fn wrong_stage() -> crate::spirv_parse::Problem {
    invalid!("a shader of this stage cannot use it")
}
