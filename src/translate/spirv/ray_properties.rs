//! What a shader may ask of a ray and one of its hits. Ray queries and ray pipelines share it.

use std::mem::offset_of;

use super::Translator;
use super::values::Scalars;
use crate::abi::{Hit, HitPlace, Instance, Ray, STRUCTURE_HEADER_BYTES, status};
use crate::ir::marks::{Mark, Marking, RayFault};
use crate::ir::{Expr, Pointer, Type};
use crate::spirv_parse::{Id, invalid};

#[derive(Clone, Copy)]
pub enum Property {
    Flags,
    Mask,
    TMin,
    WorldOrigin,
    WorldDirection,
    T,
    Instance,
    Geometry,
    Primitive,
    Barycentrics,
    CustomIndex,
    RecordOffset,
    ObjectOrigin,
    ObjectDirection,
    ObjectToWorld,
    WorldToObject,
    Vertices,
}

/// The field of a structure at this offset.
pub fn field<'b>(of: &Pointer<'b>, offset: usize) -> Pointer<'b> {
    of.offset(offset as u32)
}

pub fn load_words<'b>(from: &Pointer<'b>, ty: Type, count: usize) -> Scalars<'b> {
    (0..count).map(|at| field(from, 4 * at).load(ty)).collect()
}

pub fn store_words<'b>(to: &Pointer<'b>, words: &[Expr<'b>]) {
    words.iter().enumerate().for_each(|(at, word)| field(to, 4 * at).store(word.bits()));
}

impl<'b> Translator<'b> {
    /// The pointers are to a [`Ray`] and a [`Hit`].
    pub(super) fn ray_property(
        &self,
        property: Property,
        ray: &Pointer<'b>,
        hit: &Pointer<'b>,
    ) -> Scalars<'b> {
        let word = |of, offset| load_words(&field(of, offset), Type::I32, 1);
        let floats = |of, offset, count| load_words(&field(of, offset), Type::F32, count);
        let of = |property| self.ray_property(property, ray, hit);
        let place = field(hit, offset_of!(Hit, place));
        let instance = || {
            let top = self.at_device_address(address_in(&field(ray, offset_of!(Ray, structure))));
            top.offset(STRUCTURE_HEADER_BYTES)
                .index(of(Property::Instance)[0], size_of::<Instance>() as u32)
        };
        let of_instance = |offset, ty, count| load_words(&field(&instance(), offset), ty, count);
        match property {
            Property::Flags => word(ray, offset_of!(Ray, flags)),
            Property::Mask => word(ray, offset_of!(Ray, mask)),
            Property::TMin => floats(ray, offset_of!(Ray, t_min), 1),
            Property::WorldOrigin => floats(ray, offset_of!(Ray, origin), 3),
            Property::WorldDirection => floats(ray, offset_of!(Ray, direction), 3),
            Property::T => floats(&place, offset_of!(HitPlace, t), 1),
            Property::Instance => word(&place, offset_of!(HitPlace, instance)),
            Property::Geometry => word(&place, offset_of!(HitPlace, geometry)),
            Property::Primitive => word(&place, offset_of!(HitPlace, primitive)),
            Property::Barycentrics => floats(hit, offset_of!(Hit, barycentrics), 2),
            Property::CustomIndex => of_instance(offset_of!(Instance, custom_index), Type::I32, 1),
            Property::RecordOffset => {
                of_instance(offset_of!(Instance, record_offset), Type::I32, 1)
            }
            Property::ObjectToWorld => {
                of_instance(offset_of!(Instance, object_to_world), Type::F32, 12)
            }
            Property::WorldToObject => {
                of_instance(offset_of!(Instance, world_to_object), Type::F32, 12)
            }
            Property::ObjectDirection => {
                turn(&of(Property::WorldToObject), &of(Property::WorldDirection))
            }
            Property::ObjectOrigin => {
                let columns = of(Property::WorldToObject);
                let turned = turn(&columns, &of(Property::WorldOrigin));
                turned.iter().zip(&columns[9..]).map(|(&it, &shift)| it + shift).collect()
            }
            Property::Vertices => {
                let bottom = address_in(&field(&instance(), offset_of!(Instance, structure)));
                let first = word(hit, offset_of!(Hit, first_word))[0];
                let pitch = word(hit, offset_of!(Hit, status))[0] >> status::PITCH_SHIFT;
                let leaves = self.at_device_address(bottom).offset(STRUCTURE_HEADER_BYTES);
                (0..9u32).map(|row| leaves.index(first + pitch * row, 4).load(Type::F32)).collect()
            }
        }
    }

    /// The words of a [`Ray`], from the operands that give its structure, flags, mask, origin, least
    /// distance, direction and greatest distance.
    pub(super) fn ray_words(&self, ids: [Id; 7]) -> super::Result<Scalars<'b>> {
        let [structure, flags, mask, origin, t_min, direction, t_max] = ids;
        let address = self.operand_of(structure, &[Type::I64])?[0];
        let mut words: Scalars =
            [address, address >> 32].map(|it| it.resize_unsigned(Type::I32))[..].into();
        words.extend([self.word(flags)?, self.word(mask)? & 0xFF]);
        for (vector, distance) in [(origin, t_min), (direction, t_max)] {
            words.extend(self.operand_of(vector, &[Type::F32; 3])?);
            words.extend(self.operand_of(distance, &[Type::F32])?);
        }
        self.check_ray(&words[offset_of!(Ray, origin) / 4..]);
        Ok(words)
    }

    pub(super) fn word(&self, id: Id) -> super::Result<Expr<'b>> {
        Ok(self.operand_of(id, &[Type::I32])?[0])
    }

    pub(super) fn operand_of(&self, id: Id, types: &[Type]) -> super::Result<Scalars<'b>> {
        let scalars = self.flatten(&self.value(id)?)?;
        match scalars.iter().map(|it| it.ty()).eq(types.iter().copied()) {
            true => Ok(scalars),
            false => Err(invalid!("%{id} is not of the type that it must have here")),
        }
    }

    fn check_ray(&self, numbers: &[Expr<'b>]) {
        let &[x, y, z, t_min, dx, dy, dz, t_max] = numbers else { unreachable!("those of a ray") };
        if self.marks.level() >= Marking::Faults {
            let is_finite = [x, y, z, dx, dy, dz].map(|it| it.abs().lt(f64::INFINITY));
            let is_finite = is_finite.into_iter().fold(self.b.bool(true), |all, it| all & it);
            self.b.mark(Mark::Ray(RayFault::NotFinite), &[!is_finite]);
            self.b.mark(Mark::Ray(RayFault::Interval), &[!(t_min.ge(0.0) & t_min.le(t_max))]);
        }
    }
}

fn address_in<'b>(place: &Pointer<'b>) -> Expr<'b> {
    let [low, high] = [0, 4].map(|at| place.offset(at).load(Type::I32).resize_unsigned(Type::I64));
    low | high << 32
}

/// It rounds as the walk does.
fn turn<'b>(columns: &[Expr<'b>], by: &[Expr<'b>]) -> Scalars<'b> {
    (0..3)
        .map(|row| columns[row] * by[0] + columns[3 + row] * by[1] + columns[6 + row] * by[2])
        .collect()
}
