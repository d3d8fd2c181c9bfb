//! Builds composites, takes them apart, and selects between values.

use std::ops::Range;

use rspirv::spirv::Op;
use smallvec::smallvec;

use super::numbers::{check_same_types, single};
use super::places::Place;
use super::values::{Data, Scalars, Value};
use super::{Result, Translator};
use crate::spirv_parse::{Instruction, TypeId, TypeKind, invalid};

impl<'b> Translator<'b> {
    pub(super) fn construct(&mut self, inst: &Instruction) -> Result<()> {
        let ty = self.result_type(inst)?;
        let mut scalars = Scalars::new();
        self.types.check_has_values(ty)?;
        self.progress.spend(inst.operands.len())?;
        if let TypeKind::CooperativeMatrix(_) = self.module[ty] {
            return self.fill_matrix(inst);
        }
        let replicas;
        let constituents = match inst.op {
            Op::CompositeConstructReplicateEXT => {
                let count = self.module.part_count(ty).unwrap_or(0) as usize;
                self.progress.spend(count)?;
                replicas = vec![inst.operands[0]; count];
                &replicas
            }
            _ => inst.operands,
        };
        // A vector may be made of shorter ones.
        if let TypeKind::Vector { .. } = self.module[ty] {
            for &id in constituents {
                scalars.extend(self.numbers(id)?.1);
            }
            return self.define_scalars(inst, scalars);
        }
        if self.module.part_count(ty) != Some(constituents.len() as u32) {
            return Err(invalid!("its type does not have {} constituents", constituents.len()));
        }
        let memory = self.types[ty].is_large().then(|| self.allocate(ty)).transpose()?;
        for (index, &id) in (0..).zip(constituents) {
            let part = self.value_as(id, self.module.part_type(ty, index)?)?;
            match &memory {
                Some(place) => self.store(&self.part(place, index)?, part)?,
                None => scalars.extend(self.flatten(&part)?),
            }
        }
        let value = memory.map_or_else(|| self.unflatten(ty, scalars), |place| self.view(place))?;
        self.define(inst, value)
    }

    pub(super) fn extract(&mut self, inst: &Instruction) -> Result<()> {
        let (composite, path) = (self.value(inst.operands[0])?, &inst.operands[1..]);
        let part = match &composite.data {
            Data::Stored(place) => self.view(self.follow(place, path)?)?,
            _ => {
                let (ty, range) = self.locate(composite.ty, path)?;
                self.unflatten(ty, self.flatten(&composite)?[range].into())?
            }
        };
        self.define(inst, part)
    }

    pub(super) fn insert(&mut self, inst: &Instruction) -> Result<()> {
        let (object, composite) = (self.value(inst.operands[0])?, self.value(inst.operands[1])?);
        let (ty, path) = (composite.ty, &inst.operands[2..]);
        let changed = if let Data::Stored(_) = composite.data {
            let copy = self.allocate(ty)?;
            self.store(&copy, composite)?;
            self.store(&self.follow(&copy, path)?, object)?;
            self.view(copy)?
        } else {
            let (part, range) = self.locate(ty, path)?;
            let mut scalars = self.flatten(&composite)?;
            scalars[range].copy_from_slice(&self.flatten(&self.retype(object, part)?)?);
            self.unflatten(ty, scalars)?
        };
        self.define(inst, changed)
    }

    /// The type and the scalars of the part of a flat value that literal indices name.
    fn locate(&self, mut ty: TypeId, path: &[u32]) -> Result<(TypeId, Range<usize>)> {
        self.progress.spend(path.len())?;
        let mut start = 0;
        for &index in path {
            let part = self.module.part_type(ty, index)?;
            start += match self.types[ty].members.get(index as usize) {
                Some(&(before, _)) => before,
                None => u64::from(index) * self.types[part].scalars,
            } as usize;
            ty = part;
        }
        Ok((ty, start..start + self.types[ty].scalars as usize))
    }

    /// The part of a stored value that literal indices name.
    fn follow(&self, place: &Place<'b>, path: &[u32]) -> Result<Place<'b>> {
        self.progress.spend(path.len())?;
        path.iter().try_fold(place.clone(), |place, &index| {
            self.module.part_type(place.ty, index)?;
            self.part(&place, index)
        })
    }

    pub(super) fn vector_shuffle(&mut self, inst: &Instruction) -> Result<()> {
        let (_, mut pool) = self.numbers(inst.operands[0])?;
        pool.extend(self.numbers(inst.operands[1])?.1);
        let picked = inst.operands[2..].iter().map(|&pick| match pool.get(pick as usize) {
            Some(&component) => Ok(component),
            None if pick == u32::MAX => Ok(pool[0].like(0)),
            None => Err(invalid!("its vectors have no component {pick}")),
        });
        self.define_scalars(inst, picked.collect::<Result<_>>()?)
    }

    /// As in memory, an index outside reads 0 and writes nothing.
    pub(super) fn dynamic_component(&mut self, inst: &Instruction) -> Result<()> {
        let (_, vector) = self.numbers(inst.operands[0])?;
        let index = self.integer(inst.operands[inst.operands.len() - 1])?;
        let components = (0u32..).zip(vector.iter().copied()).map(|(at, x)| (index.eq(at), x));
        let results = if inst.op == Op::VectorExtractDynamic {
            smallvec![components.fold(vector[0].like(0), |rest, (is_it, x)| is_it.select(x, rest))]
        } else {
            let new = single(inst.operands[1], &self.numbers(inst.operands[1])?.1)?;
            check_same_types(&vector[..1], &[new])?;
            components.map(|(is_it, old)| is_it.select(new, old)).collect()
        };
        self.define_scalars(inst, results)
    }

    pub(super) fn select(&mut self, inst: &Instruction) -> Result<()> {
        let ty = self.result_type(inst)?;
        let conditions = self.booleans(inst.operands[0])?;
        let (yes, no) =
            (self.value_as(inst.operands[1], ty)?, self.value_as(inst.operands[2], ty)?);
        let chosen = match conditions[..] {
            [condition] if self.types[ty].is_large() => {
                let copy = self.allocate(ty)?;
                self.b.begin_if(condition);
                self.store(&copy, yes)?;
                self.b.begin_else();
                self.store(&copy, no)?;
                self.b.end();
                self.view(copy)?
            }
            _ => self.select_scalars(&conditions, &yes, &no)?,
        };
        self.define(inst, chosen)
    }

    fn select_scalars(
        &self,
        conditions: &Scalars<'b>,
        yes: &Value<'b>,
        no: &Value<'b>,
    ) -> Result<Value<'b>> {
        let count = self.module.components(yes.ty).map_or(1, |(_, count)| count as usize);
        if conditions.len() != 1 && conditions.len() != count {
            return Err(invalid!(
                "its condition does not have a component for each of the result's"
            ));
        }
        let pairs = self.flatten(yes)?.into_iter().zip(self.flatten(no)?);
        self.progress.spend(pairs.len())?;
        self.unflatten(
            yes.ty,
            pairs.zip(conditions.iter().cycle()).map(|((a, b), c)| c.select(a, b)).collect(),
        )
    }
}
