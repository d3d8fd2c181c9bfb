//! Ray queries. One is a few words of private memory, and the driver finds its next hit.

use std::mem::offset_of;

use rspirv::spirv::{Op, RayFlags};
use smallvec::smallvec;

use super::conversions::regroup;
use super::ray_properties::{Property, field, load_words, store_words};
use super::values::Scalars;
use super::{Result, Translator};
use crate::abi::{Hit, HitPlace, QUERY_CALL, Ray, status};
use crate::ir::{Expr, Pointer, Type};
use crate::spirv_parse::{Id, Instruction, TypeKind, invalid};

/// All zeros is a query that has ended.
#[repr(C)]
struct State {
    /// Its `t_max` is that of the committed hit.
    ray: Ray,
    is_open: u32,
    candidate: Hit,
    committed: Hit,
}

pub const QUERY_WORDS: u32 = (size_of::<State>() / 4) as u32;
const HIT_WORDS: usize = size_of::<Hit>() / 4;

struct Query<'b> {
    ray: Pointer<'b>,
    is_open: Pointer<'b>,
    candidate: Pointer<'b>,
    committed: Pointer<'b>,
}

pub fn is_query(op: Op) -> bool {
    use Op::*;
    (RayQueryInitializeKHR..=RayQueryGetIntersectionTypeKHR).contains(&op)
        || (RayQueryGetRayTMinKHR..=RayQueryGetIntersectionWorldToObjectKHR).contains(&op)
        || op == RayQueryGetIntersectionTriangleVertexPositionsKHR
}

impl<'b> Translator<'b> {
    pub(super) fn convert_to_structure(&mut self, inst: &Instruction) -> Result<()> {
        let address = regroup(&self.integers(inst.operands[0])?, Type::I64)?;
        self.define_scalars(inst, address)
    }

    pub(super) fn ray_query(&mut self, inst: &Instruction) -> Result<()> {
        let (b, query) = (self.b, self.query(inst.operands[0])?);
        match (inst.op, &inst.operands[1..]) {
            (Op::RayQueryInitializeKHR, ids) if let Ok(ids) = ids.try_into() => {
                query.begin(&self.ray_words(ids)?)
            }
            (Op::RayQueryTerminateKHR, _) => query.is_open.store(b.u32(0)),
            (Op::RayQueryConfirmIntersectionKHR, _) => query.confirm(),
            (Op::RayQueryGenerateIntersectionKHR, &[t]) => {
                query.generate(self.operand_of(t, &[Type::F32])?[0])
            }
            (Op::RayQueryProceedKHR, _) => self.define_scalars(inst, smallvec![query.proceed()])?,
            (op, which) => {
                let which =
                    which.first().map(|&id| self.module.integer_constant(id)).transpose()?;
                let results = self.ask_query(op, &query, which.is_some_and(|it| it != 0))?;
                self.define_scalars(inst, results)?;
            }
        }
        Ok(())
    }

    fn ask_query(&self, op: Op, query: &Query<'b>, is_committed: bool) -> Result<Scalars<'b>> {
        use {Op::*, Property::*};
        let hit = if is_committed { &query.committed } else { &query.candidate };
        let has = |bit| smallvec![(status_of(hit) & bit).ne(0)];
        let property = match op {
            RayQueryGetIntersectionTypeKHR => {
                // The bits are the numbers of the committed types. Those of candidates are one less.
                let kind = status_of(hit) & (status::TRIANGLE | status::BOX);
                return Ok(smallvec![if is_committed { kind } else { kind >> 1 }]);
            }
            RayQueryGetIntersectionFrontFaceKHR => return Ok(has(status::FRONT)),
            RayQueryGetIntersectionCandidateAABBOpaqueKHR => return Ok(has(status::OPAQUE)),
            RayQueryGetRayTMinKHR => TMin,
            RayQueryGetRayFlagsKHR => Flags,
            RayQueryGetWorldRayOriginKHR => WorldOrigin,
            RayQueryGetWorldRayDirectionKHR => WorldDirection,
            RayQueryGetIntersectionTKHR => T,
            RayQueryGetIntersectionInstanceCustomIndexKHR => CustomIndex,
            RayQueryGetIntersectionInstanceIdKHR => Instance,
            RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => RecordOffset,
            RayQueryGetIntersectionGeometryIndexKHR => Geometry,
            RayQueryGetIntersectionPrimitiveIndexKHR => Primitive,
            RayQueryGetIntersectionBarycentricsKHR => Barycentrics,
            RayQueryGetIntersectionObjectRayOriginKHR => ObjectOrigin,
            RayQueryGetIntersectionObjectRayDirectionKHR => ObjectDirection,
            RayQueryGetIntersectionObjectToWorldKHR => ObjectToWorld,
            RayQueryGetIntersectionWorldToObjectKHR => WorldToObject,
            RayQueryGetIntersectionTriangleVertexPositionsKHR => Vertices,
            _ => return Err(invalid!("it has the wrong number of operands")),
        };
        Ok(self.ray_property(property, &query.ray, hit))
    }

    fn query(&self, id: Id) -> Result<Query<'b>> {
        let place = self.place(id)?;
        if self.module[place.ty] != TypeKind::RayQuery {
            return Err(invalid!("%{id} does not point to a ray query"));
        }
        let part = |offset| field(&place.pointer, offset);
        Ok(Query {
            ray: part(offset_of!(State, ray)),
            is_open: part(offset_of!(State, is_open)),
            candidate: part(offset_of!(State, candidate)),
            committed: part(offset_of!(State, committed)),
        })
    }
}

impl<'b> Query<'b> {
    fn begin(&self, ray: &[Expr<'b>]) {
        let b = ray[0].builder();
        store_words(&self.ray, ray);
        self.is_open.store(b.u32(1));
        store_words(&self.candidate, &[b.u32(0); HIT_WORDS]);
        store_words(&self.committed, &[b.u32(0); HIT_WORDS]);
        t_of(&self.committed).store(ray[offset_of!(Ray, t_max) / 4].bits());
    }

    fn proceed(&self) -> Expr<'b> {
        let is_open = self.is_open.load(Type::I32).ne(0);
        let b = is_open.builder();
        b.when(is_open, || {
            // These are the fields of a `QueryStep`.
            let mut words = vec![b.u32(QUERY_CALL)];
            words.extend(load_words(&self.ray, Type::I32, size_of::<Ray>() / 4));
            words.push(status_of(&self.candidate).umin(1));
            words.extend(load_words(&self.candidate, Type::I32, size_of::<HitPlace>() / 4));
            store_words(&self.candidate, &b.call_for::<HIT_WORDS>(&words));
            let (found, last) = (status_of(&self.candidate), status::TRIANGLE | status::OPAQUE);
            let is_last = (found & last).eq(last);
            self.commit_if(is_last, t_of(&self.candidate).load(Type::I32));
            self.is_open.store((found.ne(0) & !is_last).select(1, 0));
        });
        self.is_open.load(Type::I32).ne(0)
    }

    /// Hits come nearest first, so none is left that could replace it.
    fn confirm(&self) {
        let is_triangle = (status_of(&self.candidate) & status::TRIANGLE).ne(0);
        self.commit_if(is_triangle, t_of(&self.candidate).load(Type::I32));
        self.close_if(is_triangle);
    }

    fn generate(&self, t: Expr<'b>) {
        let of_ray = |offset, ty| field(&self.ray, offset).load(ty);
        let t_max = field(&self.ray, offset_of!(Ray, t_max));
        let counts = (status_of(&self.candidate) & status::BOX).ne(0)
            & t.ge(of_ray(offset_of!(Ray, t_min), Type::F32))
            & t.le(t_max.load(Type::F32));
        self.commit_if(counts, t.bits());
        t_max.store(counts.select(t.bits(), t_max.load(Type::I32)));
        let flags = of_ray(offset_of!(Ray, flags), Type::I32);
        self.close_if(counts & (flags & RayFlags::TERMINATE_ON_FIRST_HIT_KHR.bits()).ne(0));
    }

    /// `t` is the bits of the hit's distance.
    fn commit_if(&self, condition: Expr<'b>, t: Expr<'b>) {
        let mut new = load_words(&self.candidate, Type::I32, HIT_WORDS);
        new[offset_of!(Hit, place.t) / 4] = t;
        let pairs = new.into_iter().zip(load_words(&self.committed, Type::I32, HIT_WORDS));
        store_words(
            &self.committed,
            &pairs.map(|(new, old)| condition.select(new, old)).collect::<Scalars>(),
        );
    }

    fn close_if(&self, condition: Expr<'b>) {
        self.is_open.store(condition.select(0, self.is_open.load(Type::I32)));
    }
}

fn status_of<'b>(hit: &Pointer<'b>) -> Expr<'b> {
    field(hit, offset_of!(Hit, status)).load(Type::I32)
}

fn t_of<'b>(hit: &Pointer<'b>) -> Pointer<'b> {
    field(hit, offset_of!(Hit, place.t))
}
