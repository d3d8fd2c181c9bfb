//! The shaders of a ray pipeline, and their variables.
//!
//! Each invocation has a [`RayRecord`] that it was called with, and one for its own calls. Payloads and
//! attributes are private variables, which are copied to and from those.

use std::mem::offset_of;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use super::call_graph::body;
use super::places::Place;
use super::ray_properties::{Property, field, load_words};
use super::values::Scalars;
use super::{Options, Result, Translator, limits, with_declarations_checked};
use crate::abi::{
    MAX_ATTRIBUTE_BYTES, RAYS_IN_FLIGHT, RayArguments, RayBatch, RayDispatch, RayRecord, verdict,
};
use crate::ir::{Builder, Expr, Function, Label, Pointer, Space, Type, Variable};
use crate::spirv_parse::{EntryPoint, Error, Global, Module, Problem, invalid};

/// The workgroup of a shader that calls no other.
const LEAF_INVOCATIONS: u32 = 32;

/// What the translator knows of a shader of a ray pipeline.
pub struct RayStage<'b> {
    pub model: ExecutionModel,
    /// The region around the shader.
    pub exit: Label,
    /// The invocation's number in its run, and that of its incoming record.
    pub own_number: Expr<'b>,
    pub incoming_number: Expr<'b>,
    pub incoming: Slot<'b>,
    pub outgoing: Slot<'b>,
    pub verdict: Variable<'b>,
    /// The variables that it has, of the incoming payload, the attributes and `RayTmaxKHR`.
    payload: Option<Place<'b>>,
    pub attributes: Option<Place<'b>>,
    pub t_max: Option<Place<'b>>,
    /// That of its largest payload.
    pub payload_bytes: u32,
}

/// A record and its payload.
#[derive(Clone)]
pub struct Slot<'b> {
    pub record: Pointer<'b>,
    pub payload: Pointer<'b>,
}

/// Gives the code, and the size of its largest payload. A shader that calls others has all the rays in
/// flight as one workgroup.
pub fn translate_ray_stage(
    module: &Module,
    entry: &EntryPoint,
    options: &Options,
) -> Result<(Function, u32), Error> {
    with_declarations_checked(module, || {
        let functions = module.binary.reachable_functions(entry.function);
        let mut all = functions.iter().flat_map(|function| body(&module.binary, function));
        let calls = all.any(|inst| matches!(inst.op, Op::TraceRayKHR | Op::ExecuteCallableKHR));
        let invocations = if calls { RAYS_IN_FLIGHT as u32 } else { LEAF_INVOCATIONS };
        let b = Builder::new(invocations.max(options.subgroup_size), options.subgroup_size);
        let invocations = invocations.max(options.subgroup_size);
        let mut translator = Translator::new(&b, module, entry, options, [invocations, 1, 1]);
        let stage = RayStage::begin(&b, entry.model, invocations);
        let exit = stage.exit;
        translator.rays = Some(stage);
        translator.translate(entry, exit)?;
        b.set_position(entry.position);
        let payload_bytes =
            translator.end_ray_stage().map_err(|problem| module.error(entry.position, problem))?;
        drop(translator);
        Ok((b.finish(), payload_bytes))
    })
}

pub fn is_ray_stage(model: ExecutionModel) -> bool {
    use ExecutionModel::*;
    matches!(
        model,
        RayGenerationKHR | IntersectionKHR | AnyHitKHR | ClosestHitKHR | MissKHR | CallableKHR
    )
}

impl<'b> RayStage<'b> {
    fn begin(b: &'b Builder, model: ExecutionModel, invocations: u32) -> Self {
        let arguments = b.arguments(size_of::<RayArguments>());
        let order = field(&arguments, offset_of!(RayArguments, order)).load_span(Space::Constant);
        let own_number = b.group_id(0) * invocations + b.invocation_index();
        b.exit_if(own_number.uge(order.size() >> 2), Label::ROOT);
        let incoming_number = match model {
            ExecutionModel::RayGenerationKHR => own_number,
            _ => order.index(own_number, 4).load(Type::I32),
        };
        let pitch = field(&context(b), offset_of!(RayDispatch, payload_words)).load(Type::I32);
        let slot = |batch: usize, number: Expr<'b>| {
            let span = |offset| field(&arguments, batch + offset).load_span(Space::Buffer);
            Slot {
                record: span(offset_of!(RayBatch, records))
                    .index(number, size_of::<RayRecord>() as u32),
                payload: span(offset_of!(RayBatch, payloads)).index(number * pitch, 4),
            }
        };
        Self {
            model,
            own_number,
            incoming_number,
            incoming: slot(offset_of!(RayArguments, incoming), incoming_number),
            outgoing: slot(offset_of!(RayArguments, outgoing), own_number),
            verdict: b.variable(b.u32(verdict::ACCEPT)),
            payload: None,
            attributes: None,
            t_max: None,
            payload_bytes: 0,
            exit: b.begin_block(),
        }
    }

    pub fn launch_id(&self) -> Scalars<'b> {
        load_words(&field(&self.incoming.record, offset_of!(RayRecord, launch_id)), Type::I32, 3)
    }
}

impl<'b> Translator<'b> {
    /// The data of the shader's record in its binding table.
    pub(super) fn shader_record(&self) -> Result<Pointer<'b>> {
        let stage = self.rays.as_ref().ok_or_else(|| invalid!("only a ray shader has a record"))?;
        let arguments = self.b.arguments(size_of::<RayArguments>());
        let table = field(&arguments, offset_of!(RayArguments, table)).load_span(Space::Constant);
        let offset = field(&stage.incoming.record, offset_of!(RayRecord, data_offset));
        Ok(table.index(offset.load(Type::I32), 1))
    }

    pub(super) fn ray_stage(&mut self) -> Result<&mut RayStage<'b>> {
        self.rays.as_mut().ok_or_else(|| invalid!("only a shader of a ray pipeline can use it"))
    }

    /// A variable of a storage class that only ray pipelines have.
    pub(super) fn ray_variable(&mut self, global: &Global) -> Result<Place<'b>> {
        use StorageClass::*;
        let bytes = self.types[global.ty].bytes;
        let Slot { record, payload } = self.ray_stage()?.incoming.clone();
        if global.class == ShaderRecordBufferKHR {
            return Ok(Place::explicit(self.shader_record()?, global.ty));
        }
        // All of such a variable is copied, so it does not count as unwritten.
        let place = self.allocate(global.ty)?;
        let source = match global.class {
            IncomingRayPayloadKHR | IncomingCallableDataKHR => {
                self.note_payload(bytes)?;
                self.ray_stage()?.payload = Some(place.clone());
                payload
            }
            HitAttributeKHR => {
                limits::ATTRIBUTE_BYTES.check(bytes.into())?;
                let stage = self.ray_stage()?;
                stage.attributes = Some(place.clone());
                if stage.model == ExecutionModel::IntersectionKHR {
                    return Ok(place);
                }
                field(&record, offset_of!(RayRecord, attributes))
            }
            _ => return Ok(place),
        };
        self.copy(place.clone(), Place::new(source, global.ty))?;
        Ok(place)
    }

    pub(super) fn note_payload(&mut self, bytes: u32) -> Result<()> {
        limits::PAYLOAD_BYTES.check(bytes.into())?;
        let stage = self.ray_stage()?;
        stage.payload_bytes = stage.payload_bytes.max(bytes);
        Ok(())
    }

    pub(super) fn ray_input(&mut self, global: &Global) -> Result<Place<'b>> {
        let built_in = self.module.binary.decoration(global.id, Decoration::BuiltIn);
        let built_in = built_in.and_then(BuiltIn::from_u32);
        let built_in =
            built_in.ok_or_else(|| invalid!("an input of this stage must be a built-in"))?;
        let scalars = self.ray_built_in(built_in)?;
        if self.types[global.ty].scalars != scalars.len() as u64
            || self.types.scalar_types(global.ty)?.iter().any(|&ty| ty != scalars[0].ty())
        {
            return Err(invalid!("{built_in:?} has the wrong type"));
        }
        let place = self.allocate(global.ty)?;
        self.store_scalars(&place, scalars)?;
        if built_in == BuiltIn::RayTmaxKHR {
            self.ray_stage()?.t_max = Some(place.clone());
        }
        Ok(place)
    }

    fn ray_built_in(&mut self, built_in: BuiltIn) -> Result<Scalars<'b>> {
        use {BuiltIn::*, Property::*};
        let (b, record) = (self.b, self.ray_stage()?.incoming.record.clone());
        let words = |of, offset, count| Ok(load_words(&field(of, offset), Type::I32, count));
        let property = match built_in {
            LaunchIdKHR => return Ok(self.ray_stage()?.launch_id()),
            LaunchSizeKHR => return words(&context(b), offset_of!(RayDispatch, launch_size), 3),
            HitKindKHR => return words(&record, offset_of!(RayRecord, hit_kind), 1),
            WorldRayOriginKHR => WorldOrigin,
            WorldRayDirectionKHR => WorldDirection,
            ObjectRayOriginKHR => ObjectOrigin,
            ObjectRayDirectionKHR => ObjectDirection,
            RayTminKHR => TMin,
            RayTmaxKHR => T,
            InstanceCustomIndexKHR => CustomIndex,
            InstanceId => Instance,
            RayGeometryIndexKHR => Geometry,
            PrimitiveId => Primitive,
            ObjectToWorldKHR => ObjectToWorld,
            WorldToObjectKHR => WorldToObject,
            IncomingRayFlagsKHR => Flags,
            CullMaskKHR => Mask,
            HitTriangleVertexPositionsKHR => Vertices,
            _ => {
                return Err(Problem::Unsupported(format!(
                    "the built-in {built_in:?} in this stage"
                )));
            }
        };
        let [ray, hit] =
            [offset_of!(RayRecord, ray), offset_of!(RayRecord, hit)].map(|at| field(&record, at));
        Ok(self.ray_property(property, &ray, &hit))
    }

    /// Gives the size of the largest payload.
    fn end_ray_stage(&mut self) -> Result<u32> {
        self.b.end();
        let RayStage { model, incoming, verdict, payload, payload_bytes, .. } =
            self.rays.take().expect("it has begun");
        if model == ExecutionModel::AnyHitKHR {
            field(&incoming.record, offset_of!(RayRecord, verdict)).store(verdict.get());
        }
        if let Some(payload) = payload {
            self.copy(Place::new(incoming.payload, payload.ty), payload)?;
        }
        Ok(payload_bytes)
    }
}

const _: () = assert!(limits::ATTRIBUTE_BYTES.most == MAX_ATTRIBUTE_BYTES as u64);

fn context(b: &Builder) -> Pointer<'_> {
    b.context(size_of::<RayDispatch>())
}
