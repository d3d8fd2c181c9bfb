//! Subroutines for accesses that have an offset in each lane. Each tests its guess about the lanes, and
//! goes on to the one for far lanes if it is wrong.
//!
//! They take an address in `rax`, the greatest offset that is inside in `rdx` (negative if none is), and
//! the offsets in the first temporary, where a load leaves its result. A store takes its values in
//! the second, and a bit for each lane to store in `r10`.

use super::accesses::spare;
use super::assembler::{
    Arithmetic, Condition, Memory, Operand, R8, R9, R10, RAX, RCX, RDX, at, sum,
};
use super::forms::*;
use super::{Emitter, K1, TEMPORARIES};
use crate::translate::quick::steps::{Label, Spread, Width};

const OFFSETS: u8 = TEMPORARIES[0];
const RESULT: u8 = TEMPORARIES[0];
const VALUES: u8 = TEMPORARIES[1];
const OTHER: u8 = TEMPORARIES[2];
const PAGE_BYTES: i32 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Subroutine {
    pub stores: bool,
    pub spread: Spread,
    /// Of one scalar.
    pub bytes: u8,
}

impl Emitter {
    pub(super) fn call_subroutine(&mut self, subroutine: Subroutine) {
        let label = self.subroutine(subroutine);
        self.asm.call(label);
    }

    fn subroutine(&mut self, wanted: Subroutine) -> Label {
        let found = self.subroutines.iter().find(|(subroutine, _)| *subroutine == wanted);
        found.map(|&(_, label)| label).unwrap_or_else(|| {
            let label = self.asm.label();
            self.subroutines.push((wanted, label));
            label
        })
    }

    pub(super) fn write_subroutines(&mut self) {
        let mut written = 0;
        while let Some(&(subroutine, label)) = self.subroutines.get(written) {
            let Subroutine { stores, spread, bytes } = subroutine;
            let far = self.subroutine(Subroutine { spread: Spread::Far, ..subroutine });
            self.asm.bind(label);
            match (stores, spread) {
                (false, Spread::Near) => self.load_near(bytes, far),
                (false, Spread::Fours) => self.load_fours(far),
                (false, Spread::Rows) => self.load_rows(far),
                (false, _) => self.load_far(bytes),
                (true, Spread::Near) => self.store_consecutive(bytes, far),
                (true, Spread::Fours) => self.store_fours(far),
                (true, Spread::Rows) => self.store_rows(far),
                (true, _) => self.store_far(bytes),
            }
            self.asm.ret();
            written += 1;
        }
    }

    /// One load of a whole vector from the first lane on, and a permutation.
    fn load_near(&mut self, bytes: u8, far: Label) {
        let (vector, last) = (self.bytes, self.bytes - bytes);
        self.asm.vector(VPBROADCASTD, vector, OTHER, 0, OFFSETS);
        self.asm.vector(VPSUBD, vector, OTHER, OFFSETS, OTHER);
        let beyond = self.pattern(|_| !u32::from(last));
        self.test_bits(OTHER, beyond.into());
        self.asm.jump_if(Condition::NotEqual, far);
        self.find_first_lane(last, far);
        // The size of the rasteriser's own memory says nothing of what lies past the last lane.
        self.asm.load(false, R9, RCX);
        self.asm.by_constant(Arithmetic::And, false, R9, PAGE_BYTES - 1);
        self.asm.by_constant(Arithmetic::Compare, false, R9, PAGE_BYTES - i32::from(vector));
        self.asm.jump_if(Condition::Above, far);
        self.shift_by(RIGHT, RESULT, OTHER, 2);
        self.asm.vector(VPERMD, vector, RESULT, RESULT, at(RCX, 0));
        if bytes < 4 {
            self.shift_by(LEFT, OTHER, OTHER, 30);
            self.shift_by(RIGHT, OTHER, OTHER, 27);
            self.asm.vector(VPSRLVD, vector, RESULT, RESULT, OTHER);
            let kept = self.pattern(|_| (1 << (8 * bytes)) - 1);
            self.asm.vector(VPAND, vector, RESULT, RESULT, kept);
        }
    }

    fn load_fours(&mut self, far: Label) {
        self.check_fours(far);
        for four in 0..self.bytes / 16 {
            self.find_four(four, far);
            self.asm.vector(VINSERTI128, self.bytes, VALUES, VALUES, sum(RAX, RCX));
            self.asm.raw(&[four]);
        }
        self.asm.vector(VMOVUPS, self.bytes, RESULT, 0, VALUES);
    }

    /// One load for each lane, which on most CPUs beats a gather. A lane that is outside reads the
    /// last scalar that is inside, and is then cleared.
    fn load_far(&mut self, bytes: u8) {
        let (vector, any_inside) = (self.bytes, self.asm.label());
        self.asm.by_constant(Arithmetic::Compare, true, RDX, 0);
        self.asm.jump_if(Condition::GreaterOrEqual, any_inside);
        self.asm.vector(VPXOR, 16, RESULT, RESULT, RESULT);
        self.asm.ret();
        self.asm.bind(any_inside);
        self.asm.vector(VMOVD, 16, VALUES, 0, RDX);
        self.asm.vector(VPBROADCASTD, vector, VALUES, 0, VALUES);
        self.asm.vector(VPMINUD, vector, VALUES, VALUES, OFFSETS);
        self.store_held(VALUES, spare(0), Width::Vector);
        self.asm.vector(
            VPCMPEQD,
            vector,
            if self.has_avx512() { K1 } else { OTHER },
            VALUES,
            OFFSETS,
        );
        let insert = [VPINSRB, VPINSRW, VPINSRD][bytes.ilog2() as usize];
        for lane in 0..vector / 4 {
            let four = if lane < 4 { RESULT } else { VALUES };
            if lane % 4 == 0 {
                self.asm.vector(VPXOR, 16, four, four, four);
            }
            self.asm.load(false, RCX, lane_of(spare(0), lane));
            self.asm.vector(insert, 16, four, four, sum(RAX, RCX));
            self.asm.raw(&[lane % 4 * (4 / bytes)]);
            if lane % 4 == 3 && lane > 3 {
                self.asm.vector(VINSERTI128, vector, RESULT, RESULT, VALUES);
                self.asm.raw(&[lane / 4]);
            }
        }
        match self.has_avx512() {
            true => self.asm.masked(VMOVUPS, vector, [RESULT, 0], RESULT.into(), Some(true)),
            false => self.asm.vector(VPAND, vector, RESULT, RESULT, OTHER),
        }
    }

    fn store_consecutive(&mut self, bytes: u8, far: Label) {
        let vector = self.bytes;
        if !self.has_avx512() {
            if bytes < 4 {
                return self.asm.jump(far);
            }
            self.check_all_lanes(far);
        }
        self.asm.vector(VPBROADCASTD, vector, OTHER, 0, OFFSETS);
        self.check_distances(|lane| lane * u32::from(bytes), far);
        self.find_first_lane((vector / 4 - 1) * bytes, far);
        let form = [VPMOVDB, VPMOVDW, VMOVUPS_STORE][bytes.ilog2() as usize];
        if self.has_avx512() {
            self.asm.vector(KMOVW_FROM_GENERAL, 16, K1, 0, R10);
        }
        self.asm.masked(
            form,
            vector,
            [VALUES, 0],
            at(RCX, 0).into(),
            self.has_avx512().then_some(false),
        );
    }

    /// If a later four is outside, the earlier ones are stored again, to the same effect.
    fn store_fours(&mut self, far: Label) {
        self.check_all_lanes(far);
        self.check_fours(far);
        for four in 0..self.bytes / 16 {
            self.find_four(four, far);
            self.asm.vector(VEXTRACTI128, self.bytes, VALUES, 0, sum(RAX, RCX));
            self.asm.raw(&[four]);
        }
    }

    /// Lane by lane, in ascending order.
    fn store_far(&mut self, bytes: u8) {
        let own = |number| Memory { index: Some((RCX, 2)), ..spare(number) };
        self.store_held(OFFSETS, spare(0), Width::Vector);
        self.store_held(VALUES, spare(1), Width::Vector);
        self.for_each_lane(|Self { asm, .. }| {
            let outside = asm.label();
            asm.load(false, R9, own(0));
            asm.arithmetic(Arithmetic::Compare, true, R9, RDX);
            asm.jump_if(Condition::Greater, outside);
            asm.load(false, RCX, own(1));
            asm.store_bytes(bytes, sum(RAX, R9), RCX);
            asm.bind(outside);
        });
    }

    /// Runs `body` for each bit of `r10`, with its number in `rcx`. None is left.
    pub(super) fn for_each_lane(&mut self, body: impl FnOnce(&mut Self)) {
        const TZCNT: [u8; 5] = [0xF3, 0x41, 0x0F, 0xBC, 0xCA];
        let [again, done] = [(); 2].map(|()| self.asm.label());
        self.asm.by_constant(Arithmetic::Compare, false, R10, 0);
        self.asm.jump_if(Condition::Equal, done);
        self.asm.bind(again);
        self.asm.raw(&TZCNT);
        body(self);
        self.asm.load_address(RCX, at(R10, -1));
        self.asm.arithmetic(Arithmetic::And, false, R10, RCX);
        self.asm.jump_if(Condition::NotEqual, again);
        self.asm.bind(done);
    }

    /// Puts the first lane's address in `rcx`, if an offset this much greater is inside too.
    fn find_first_lane(&mut self, further: u8, otherwise: Label) {
        self.asm.vector(VMOVD_STORE, 16, OFFSETS, 0, RCX);
        self.check_offset(further, otherwise);
        self.asm.arithmetic(Arithmetic::Add, true, RCX, RAX);
    }

    /// Puts the offset of the first of four lanes in `rcx`, if they are all inside.
    fn find_four(&mut self, four: u8, otherwise: Label) {
        self.asm.load(false, RCX, lane_of(spare(0), 4 * four));
        self.check_offset(12, otherwise);
    }

    fn check_offset(&mut self, further: u8, otherwise: Label) {
        self.asm.load_address(R9, at(RCX, further.into()));
        self.asm.arithmetic(Arithmetic::Compare, true, R9, RDX);
        self.asm.jump_if(Condition::Greater, otherwise);
    }

    /// Also saves the offsets for [`Self::find_four`].
    fn check_fours(&mut self, otherwise: Label) {
        self.store_held(OFFSETS, spare(0), Width::Vector);
        self.asm.vector(VPSHUFD, self.bytes, OTHER, 0, OFFSETS);
        self.asm.raw(&[0]);
        self.check_distances(|lane| lane % 4 * 4, otherwise);
    }

    /// That each offset is this far past the one in the third temporary.
    pub(super) fn check_distances(&mut self, distance: impl Fn(u32) -> u32, otherwise: Label) {
        let distances = self.pattern(distance);
        self.asm.vector(VPADDD, self.bytes, OTHER, OTHER, distances);
        self.asm.vector(VPXOR, self.bytes, OTHER, OTHER, OFFSETS);
        self.test_bits(OTHER, Operand::Register(OTHER));
        self.asm.jump_if(Condition::NotEqual, otherwise);
    }

    fn check_all_lanes(&mut self, otherwise: Label) {
        self.asm.by_constant(Arithmetic::Compare, false, R10, (1 << (self.bytes / 4)) - 1);
        self.asm.jump_if(Condition::NotEqual, otherwise);
    }

    /// A new constant with these bits in each lane.
    fn pattern(&mut self, bits: impl Fn(u32) -> u32) -> Memory {
        let offset = 4 * self.constants.len() as i32;
        self.constants.extend((0..u32::from(self.bytes) / 4).map(bits));
        at(R8, offset)
    }
}

pub fn lane_of(vector: Memory, lane: u8) -> Memory {
    Memory { displacement: vector.displacement + 4 * i32::from(lane), ..vector }
}
