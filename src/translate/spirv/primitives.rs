//! What tessellation and geometry shaders have and others lack: arrays over the vertices of a
//! primitive, outputs that a patch shares, and the instructions that emit vertices.
//!
//! Such arrays are used where they are in memory. The variables of one vertex lie together.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use super::footprints::ir_type;
use super::places::{Arrangement, Place};
use super::stage::{Interpolation, Record, VertexArray, Word};
use super::stage_variables::StageVariable;
use super::{Result, Translator, limits};
use crate::ir::{Expr, Pointer, Space};
use crate::spirv_parse::{
    Annotated, EntryPoint, Global, Id, Instruction, TypeId, TypeKind, invalid,
};

/// Variables that follow one another in a record.
#[derive(Default)]
struct Packed<'g> {
    /// Each variable, with the type of one vertex's share of it, and its offset in the record.
    variables: Vec<(&'g Global, TypeId, u32)>,
    bytes: u32,
}

impl<'b> Translator<'b> {
    /// Finds the places of the inputs and outputs that are not in private memory.
    pub(super) fn primitive_variables(
        &mut self,
        entry: &EntryPoint,
        globals: &[&Global],
    ) -> Result<Vec<(Id, Place<'b>)>> {
        use ExecutionModel::{Geometry, TessellationControl, TessellationEvaluation};
        let mut places = Vec::new();
        if matches!(entry.model, TessellationControl | TessellationEvaluation | Geometry) {
            self.input_arrays(globals, &mut places)?;
        }
        if entry.model == TessellationControl {
            self.patch_outputs(globals, &mut places)?;
        }
        Ok(places)
    }

    fn input_arrays(
        &mut self,
        globals: &[&Global],
        places: &mut Vec<(Id, Place<'b>)>,
    ) -> Result<()> {
        let Packed { variables, bytes } = self.pack(globals, StorageClass::Input, true)?;
        let vertices = self.graphics_mut()?.stage.input_vertices(bytes).ok_or_else(wrong_stage)?;
        let mut fields = Vec::new();
        for (global, ty, start) in variables {
            self.progress.move_to(global.position)?;
            for cell in self.assign_locations(global.id, ty)? {
                fields.push((cell.word, start + cell.offset, cell.scalar));
                if cell.scalar.bits() == 64 {
                    fields.push((cell.word.next(), start + cell.offset + 4, cell.scalar));
                }
            }
            places.push((global.id, array_place(&vertices, bytes, start, global)));
        }
        let graphics = self.graphics_mut()?;
        (graphics.input_record, graphics.vertex_counts[0]) =
            (Record { bytes, fields }, vertices.count);
        Ok(())
    }

    fn patch_outputs(
        &mut self,
        globals: &[&Global],
        places: &mut Vec<(Id, Place<'b>)>,
    ) -> Result<()> {
        let shared = self.pack(globals, StorageClass::Output, false)?;
        let own = self.pack(globals, StorageClass::Output, true)?;
        let stage = self.graphics_mut()?.stage.clone();
        let (patch, vertices) =
            stage.output_patch(shared.bytes, own.bytes).ok_or_else(wrong_stage)?;
        let id = stage.input(Word::BuiltIn(BuiltIn::InvocationId, 0), Interpolation::default());
        let vertex = vertices.first.index(id.ok_or_else(wrong_stage)?, own.bytes.max(1));
        self.graphics_mut()?.vertex_counts[1] = vertices.count;
        for (global, ty, start) in shared.variables {
            let place = Place::new(patch.offset(start), ty);
            self.patch_output(global, &place, place.clone(), true)?;
            places.push((global.id, place));
        }
        for (global, ty, start) in own.variables {
            let place = array_place(&vertices, own.bytes, start, global);
            self.patch_output(global, &place, Place::new(vertex.offset(start), ty), false)?;
            places.push((global.id, place));
        }
        stage.barrier().ok_or_else(wrong_stage)
    }

    /// Gives an output its first value. `share` is the part that this invocation passes on.
    fn patch_output(
        &mut self,
        global: &Global,
        whole: &Place<'b>,
        share: Place<'b>,
        is_of_patch: bool,
    ) -> Result<()> {
        self.progress.move_to(global.position)?;
        let cells = self.assign_locations(global.id, share.ty)?;
        match global.initializer {
            Some(initializer) => self.store(whole, self.value(initializer)?)?,
            None => cells.iter().for_each(|cell| {
                share.pointer.offset(cell.offset).store(self.b.constant(ir_type(cell.scalar), 0));
            }),
        }
        self.graphics_mut()?.outputs.push(StageVariable { place: share, cells, is_of_patch });
        Ok(())
    }

    /// The variables of a storage class that are arrays over vertices, or those that are not.
    fn pack<'g>(
        &mut self,
        globals: &[&'g Global],
        class: StorageClass,
        of_vertices: bool,
    ) -> Result<Packed<'g>> {
        let mut packed = Packed::default();
        for &global in globals.iter().filter(|global| global.class == class) {
            if self.is_over_vertices(global) != of_vertices {
                continue;
            }
            self.progress.move_to(global.position)?;
            self.types.check_has_values(global.ty)?;
            let ty = match self.module[global.ty] {
                _ if !of_vertices => global.ty,
                TypeKind::Array { element, .. } => element,
                _ => return Err(invalid!("it must be an array, with an element for each vertex")),
            };
            let footprint = &self.types[ty];
            let start = packed.bytes.next_multiple_of(footprint.alignment.max(4));
            limits::INTERFACE_BYTES.check(u64::from(start) + u64::from(footprint.bytes))?;
            packed.variables.push((global, ty, start));
            packed.bytes = start + footprint.bytes;
        }
        packed.bytes = packed.bytes.next_multiple_of(16);
        Ok(packed)
    }

    fn is_over_vertices(&self, global: &Global) -> bool {
        use BuiltIn::{
            ClipDistance, CullDistance, PointSize, Position, TessLevelInner, TessLevelOuter,
        };
        let binary = &self.module.binary;
        let built_in = |target: Annotated| {
            binary.decoration(target, Decoration::BuiltIn).map(BuiltIn::from_u32)
        };
        let first_member =
            Annotated::member(self.module.type_id(self.types.innermost(global.ty).0), 0);
        let is_of_patch = |target: Annotated| {
            binary.is_decorated(target, Decoration::Patch)
                || matches!(built_in(target), Some(Some(TessLevelOuter | TessLevelInner)))
        };
        match built_in(global.id.into()) {
            Some(name) => matches!(name, Some(Position | PointSize | ClipDistance | CullDistance)),
            None => !is_of_patch(global.id.into()) && !is_of_patch(first_member),
        }
    }

    /// How many vertices are really in an array over them. Other primitives' may follow.
    pub(super) fn vertex_count(&self, array: &Pointer<'b>) -> Expr<'b> {
        let counts = self.graphics.as_ref().map(|graphics| graphics.vertex_counts);
        counts.map_or(self.b.u32(0), |counts| counts[usize::from(array.space() == Space::Shared)])
    }

    /// `OpEmitVertex`, `OpEndPrimitive` and their forms with a stream.
    pub(super) fn emit(&mut self, inst: &Instruction) -> Result<()> {
        let stream = inst.operands.first().map_or(Ok(0), |&id| self.module.integer_constant(id))?;
        let stream = u32::try_from(stream).unwrap_or(u32::MAX);
        limits::STREAMS.check(u64::from(stream) + 1)?;
        let done = self.graphics.as_ref().and_then(|graphics| match inst.op {
            Op::EmitVertex | Op::EmitStreamVertex => graphics.stage.emit(stream, &self.outputs()),
            _ => graphics.stage.end_primitive(stream),
        });
        done.ok_or_else(|| invalid!("only a geometry shader emits primitives"))
    }
}

/// The variable that starts this far into each vertex.
fn array_place<'b>(
    vertices: &VertexArray<'b>,
    stride: u32,
    start: u32,
    global: &Global,
) -> Place<'b> {
    let mut place = Place::new(vertices.first.offset(start), global.ty);
    place.arrangement = Arrangement::Vertices(stride);
    place
}

fn wrong_stage() -> crate::spirv_parse::Problem {
    invalid!("it is not a shader of this stage")
}
