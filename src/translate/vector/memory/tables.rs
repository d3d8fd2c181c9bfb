//! Loads whose lanes all go to a few registers' worth of memory. That is loaded whole, and permuted.

use super::{Analyses, Emitter, Site, SiteMember};
use crate::ir::analysis::Shape;
use crate::ir::{Binary, Input, Op, Space, Value};
use crate::llvm_wrap as llvm;

/// The most registers that are permuted, over all members, for each register of results. AVX-512
/// takes two at a time, and blends for free.
const MAX_AVX512_REGISTERS: u64 = 16;
const MAX_AVX2_REGISTERS: u64 = 4;
/// A constant table is padded to a multiple of this.
const TABLE_PADDING: u64 = 64;
/// How many instructions deep an index is searched for a butterfly.
const MAX_DEPTH: u32 = 5;

impl<'m> Emitter<'m> {
    /// `None` unless the range of the indices, or the size of the memory, makes it a small table.
    pub(super) fn look_up(&mut self, site: &Site<'m>) -> Option<Vec<llvm::Value<'m>>> {
        let (b, width) = (self.b, self.permuted_lanes(site).filter(|_| !site.may_wrap)?);
        let term =
            |&(index, stride): &(Value, u32)| self.analyses.ranges.max(index) * u64::from(stride);
        let reach = site.terms.iter().map(term).fold(site.extent().into(), u64::saturating_add);
        let size = self.function.constant(site.address.size);
        let room =
            size.zip(site.start.to_integer()).map(|(size, start)| size.saturating_sub(start));
        let bytes = reach.min(room.unwrap_or(u64::MAX));
        let registers = bytes.div_ceil(4 * u64::from(width));
        let most = if width == 16 { MAX_AVX512_REGISTERS } else { MAX_AVX2_REGISTERS };
        if !(1..=most / site.members.len() as u64).contains(&registers) {
            return None;
        }
        let (registers, limit) = (registers as u32, self.get(site.address.size));
        // Scratch memory has room after workgroup memory for the rest of a register.
        let is_shared = site.address.space == Space::Shared;
        let is_readable = match (self.function[site.address.base].op, size) {
            _ if site.is_inside && is_shared => b.module.int_type(1).ones(),
            _ if is_shared => self.simd.fits(site.start, bytes as u32, limit),
            (Op::Input(Input::Table(_)), Some(size)) if site.is_inside || room.is_some() => {
                let padded = b.u32(size.next_multiple_of(TABLE_PADDING) as u32);
                self.simd.fits(site.start, 4 * width * registers, padded)
            }
            _ => self.simd.fits(site.start, 4 * width * registers, limit),
        };
        if is_readable.to_integer() == Some(0) {
            return None;
        }
        let offsets = self.lane_offsets(site);
        let permute = |this: &mut Self| {
            let table = this.load_registers(site, site.start, width, registers);
            let words = match site.terms[..] {
                [(index, 4)] => this.vector(index),
                _ => b.lshr(offsets, offsets.like(2)),
            };
            let members = this.pick_members(site, &table, words).into_iter().zip(&site.members);
            let if_inside = |(lanes, member): (llvm::Value<'m>, &SiteMember)| {
                let inside = this.lanes_that_fit(site, offsets, member.distance + 4);
                b.select(inside, lanes, lanes.like(0))
            };
            match bytes < reach {
                true => members.map(if_inside).collect(),
                false => members.map(|(lanes, _)| lanes).collect(),
            }
        };
        Some(self.usually(is_readable, permute, |this| this.gather_members(site, offsets)))
    }

    /// A step of a sorting network or a transform, whose stride is not a constant. Whatever that is,
    /// neighbouring lanes stay within a block twice as long as they are many.
    pub(super) fn load_butterfly(&mut self, site: &Site<'m>) -> Option<Vec<llvm::Value<'m>>> {
        let (b, width) = (self.b, self.permuted_lanes(site)?);
        let &[(index, stride @ (4 | 8))] = &site.terms[..] else { return None };
        if site.extent() > stride || !self.analyses.is_butterfly(index) {
            return None;
        }
        let (indices, aligned) = (self.vector(index), b.u32(!(width - 1)));
        let (firsts, length, holds) = match self.first_lanes_of_xor(index, width) {
            Some((firsts, holds)) => (firsts, width, holds),
            None => {
                let lanes = (0..self.simd.lanes).step_by(width as usize);
                let firsts = lanes.map(|lane| b.extract(indices, b.u32(lane))).collect();
                (firsts, 2 * width, b.module.int_type(1).ones())
            }
        };
        let (mut holds, mut blocks, size) = (holds, Vec::new(), self.get(site.address.size));
        for (first, indices) in firsts.into_iter().zip(b.split(indices, width)) {
            let first = b.and(first, aligned);
            let start = b.add(self.simd.scale(first, stride), site.start);
            holds = b.and(self.simd.fits(start, length * stride, size), holds);
            // A permutation ignores the high bits, which is all that an aligned block needs.
            let mut elements = indices;
            if length > width {
                elements = b.sub(indices, b.splat(first, width));
                let are_within = b.ult(elements, elements.like(length.into()));
                holds = b.and(self.simd.in_all_lanes(are_within), holds);
            }
            blocks.push((start, b.mul(elements, elements.like((stride / 4).into()))));
        }
        let usual = |this: &mut Self| {
            let of_block = |&(start, words): &(_, _)| {
                let table = this.load_registers(site, start, width, length * stride / 4 / width);
                this.pick_members(site, &table, words)
            };
            let blocks: Vec<_> = blocks.iter().map(of_block).collect();
            let join =
                |member| b.concat(&Vec::from_iter(blocks.iter().map(|it: &Vec<_>| it[member])));
            (0..site.members.len()).map(join).collect()
        };
        Some(self.usually(holds, usual, |this| this.load_varying(site)))
    }

    /// For `i ^ stride`, where `i` counts the lanes: every `width`th lane, and whether the lanes from
    /// each of those fill an aligned block.
    fn first_lanes_of_xor(
        &mut self,
        index: Value,
        width: u32,
    ) -> Option<(Vec<llvm::Value<'m>>, llvm::Value<'m>)> {
        let (b, inst, analyses) = (self.b, &self.function[index], self.analyses);
        let (Op::Binary(Binary::Xor), &[x, y]) = (inst.op, &inst.args[..]) else { return None };
        let (counter, stride) = if analyses.is_uniform(x) { (y, x) } else { (x, y) };
        let (offsets, _) = analyses.shapes.offsets(counter)?;
        let counts = analyses.is_scalar(counter) && offsets.iter().copied().eq(0..self.simd.lanes);
        if !counts || !analyses.is_uniform(stride) {
            return None;
        }
        let (counter, stride) = (self.get(counter), self.get(stride));
        let lanes = (0..self.simd.lanes).step_by(width as usize);
        let firsts = lanes.map(|lane| b.xor(b.add(counter, b.u32(lane)), stride)).collect();
        Some((firsts, b.eq(b.and(counter, b.u32(width - 1)), b.u32(0))))
    }

    /// The lanes of one permutation, if the site has only whole words.
    fn permuted_lanes(&self, site: &Site) -> Option<u32> {
        let has_words = site.bytes == 4 && site.terms.iter().all(|(_, stride)| stride % 4 == 0);
        let is_plain = site.address.space != Space::Private && self.analyses.has_word_offsets(site);
        self.simd.permuted_lanes().filter(|_| has_words && is_plain)
    }

    fn load_registers(
        &mut self,
        site: &Site<'m>,
        start: llvm::Value<'m>,
        width: u32,
        count: u32,
    ) -> Vec<llvm::Value<'m>> {
        let (b, ty) = (self.b, self.b.module.int_type(32).vector(width));
        let start = b.offset(self.base(site), start);
        (0..count).map(|at| b.load(ty, b.offset(start, b.u64((4 * width * at).into())))).collect()
    }

    /// `words` says where each lane's lowest member is in `table`.
    fn pick_members(
        &self,
        site: &Site<'m>,
        table: &[llvm::Value<'m>],
        words: llvm::Value<'m>,
    ) -> Vec<llvm::Value<'m>> {
        let (b, ty) = (self.b, words.ty().with_element(self.element_type(site)));
        let member = |member: &SiteMember| match member.distance / 4 {
            0 => words,
            further => b.add(words, words.like(further.into())),
        };
        let pick = |words| b.bitcast(self.simd.permute_words(table, words), ty);
        site.members.iter().map(member).map(pick).collect()
    }
}

impl Analyses<'_> {
    /// Whether an index that follows the lanes has its bits moved by a value that all lanes share.
    fn is_butterfly(&self, index: Value) -> bool {
        self.shapes.of(index) == Shape::Varying { near: true }
            && self.guesses.get(index).is_none()
            && self.moves_bits(index, MAX_DEPTH)
    }

    fn moves_bits(&self, value: Value, depth: u32) -> bool {
        use Binary::*;
        let inst = &self.function[value];
        let Op::Binary(op) = inst.op else { return false };
        let is_stride =
            |&arg: &Value| self.is_uniform(arg) && self.function.constant(arg).is_none();
        let varies = |&&arg: &&Value| !self.is_scalar(arg) && depth > 0;
        matches!(op, Xor | And | LShr) && inst.args.iter().any(is_stride)
            || inst.args.iter().filter(varies).any(|&arg| self.moves_bits(arg, depth - 1))
    }
}
