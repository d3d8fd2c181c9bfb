//! Places in memory, and the way from one to its parts.

use std::rc::Rc;

use smallvec::SmallVec;

use super::descriptors::Descriptors;
use super::image_values::Opaque;
use super::marks::Subscripts;
use super::{Result, Translator};
use crate::ir::{Expr, Pointer, Space, Type};
use crate::spirv_parse::{Annotated, MatrixLayout, TypeId, TypeKind};

/// Memory that holds a value of type `ty`.
#[derive(Clone)]
pub struct Place<'b> {
    pub pointer: Pointer<'b>,
    pub ty: TypeId,
    pub arrangement: Arrangement,
    /// Its buffer device address, if it was reached through one.
    pub address: Option<Expr<'b>>,
    /// Set while `ty` is an array of descriptors, which `pointer` then points to.
    pub descriptors: Option<Descriptors>,
    /// Set for images, samplers and texels, which are not in any memory that `pointer` can reach.
    pub opaque: Option<Rc<Opaque<'b>>>,
    pub subscripts: Subscripts<'b>,
    /// Whether it is part of a struct, and so may have neighbours of other types.
    in_struct: bool,
}

/// How a type is laid out.
#[derive(Clone, Copy, Default)]
pub enum Arrangement {
    /// As its footprint says, whatever its decorations.
    #[default]
    Natural,
    /// As its decorations say. A matrix or a column takes its layout from the member around it.
    Explicit(Option<MatrixLayout>),
    /// An array whose elements are natural, and this many bytes apart: one is in each vertex.
    Vertices(u32),
}

impl Arrangement {
    pub fn is_explicit(self) -> bool {
        matches!(self, Self::Explicit(_))
    }
}

/// The way from a composite to one of its constituents.
pub struct Step {
    pub ty: TypeId,
    pub arrangement: Arrangement,
    pub offset: u32,
}

/// The type and offset of each scalar of a value.
pub type Cells = SmallVec<[(Type, u32); 16]>;

impl<'b> Place<'b> {
    pub fn new(pointer: Pointer<'b>, ty: TypeId) -> Self {
        let arrangement = Arrangement::Natural;
        Self {
            pointer,
            ty,
            arrangement,
            address: None,
            descriptors: None,
            opaque: None,
            subscripts: None,
            in_struct: false,
        }
    }

    pub fn explicit(pointer: Pointer<'b>, ty: TypeId) -> Self {
        Self { arrangement: Arrangement::Explicit(None), ..Self::new(pointer, ty) }
    }

    /// If this is an array of descriptors, how many its binding has.
    pub fn descriptor_count(&self) -> Option<Expr<'b>> {
        match (self.descriptors, self.opaque.as_deref()) {
            (Some(descriptors), _) => Some(self.pointer.size().udiv(descriptors.size())),
            (_, Some(Opaque::Bound(arrays, index))) => Some(index.like(arrays[0].count)),
            _ => None,
        }
    }

    /// The same place, with its accesses made volatile if `volatile`.
    pub fn volatile(&self, volatile: bool) -> Self {
        Self { pointer: self.pointer.volatile(volatile), ..self.clone() }
    }
}

impl<'b> Translator<'b> {
    /// The constituent of a place at a literal index.
    pub(super) fn part(&self, place: &Place<'b>, index: u32) -> Result<Place<'b>> {
        if !matches!(self.module[place.ty], TypeKind::Struct { .. }) {
            return self.element(place, self.b.u32(index));
        }
        let Step { ty, arrangement, offset } =
            self.types.step(place.ty, place.arrangement, index)?;
        let is_coherent = matches!(place.pointer.space(), Space::Buffer | Space::Shared)
            && self.is_coherent(Annotated::member(self.module.type_id(place.ty), index));
        Ok(Place {
            pointer: place.pointer.offset(offset).volatile(is_coherent),
            ty,
            arrangement,
            address: place.address.map(|address| address + offset),
            descriptors: None,
            opaque: None,
            subscripts: place.subscripts.clone(),
            in_struct: true,
        })
    }

    /// An element of an array, a column of a matrix or a component of a vector.
    pub(super) fn element(&self, place: &Place<'b>, mut index: Expr<'b>) -> Result<Place<'b>> {
        let subscripts = self.subscripts(place, index);
        if let Some(descriptors) = place.descriptors {
            return Ok(Place {
                subscripts,
                ..self.bindings.descriptor_element(place, descriptors, index)?
            });
        }
        if let Some(opaque) = &place.opaque {
            return Ok(Place { subscripts, ..self.opaque_element(place, opaque, index)? });
        }
        let Step { ty, arrangement, offset: stride } =
            self.types.stride(place.ty, place.arrangement)?;
        // The bounds of a private variable would let an index stray into a member of another type.
        let length = match place.arrangement {
            Arrangement::Vertices(_) => Some(self.vertex_count(&place.pointer)),
            _ if place.in_struct && place.pointer.space() == Space::Private => {
                self.module.part_count(place.ty).map(|length| self.b.u32(length))
            }
            _ => None,
        };
        if let Some(length) = length {
            let wide =
                if index.ty() == Type::I64 { index } else { index.resize_unsigned(Type::I32) };
            index = wide.ult(length.resize_unsigned(wide.ty())).select(wide, u32::MAX);
        }
        let address = place.address.map(|at| at + index.resize_unsigned(Type::I64) * stride);
        Ok(Place {
            pointer: place.pointer.index(index, stride),
            ty,
            arrangement,
            address,
            opaque: None,
            subscripts,
            ..*place
        })
    }
}
