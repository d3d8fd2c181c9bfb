//! Gives a register memory when it first needs some, and takes that back after its last use.

use crate::translate::quick::protocol::Header;
use crate::translate::quick::steps::{Area, Register, Slot, Width};

const AREA_ALIGNMENT: usize = 64;

pub struct Homes {
    /// By register.
    slots: Vec<Slot>,
    is_placed: Vec<bool>,
    /// Whether it keeps its home for good.
    is_kept: Vec<bool>,
    definitions: Vec<u32>,
    vector_bytes: u32,
    /// By area, and then by width.
    ends: [u32; 3],
    free: [[Vec<i32>; 3]; 3],
    /// The code around the current step that runs again, outermost first.
    repeating: Vec<Repeating>,
    /// Where the routine around the current step starts, or 0.
    routine: u32,
}

struct Repeating {
    start: usize,
    /// The registers from before it that have had their last use, but for its next round.
    needed: Vec<Register>,
}

impl Homes {
    pub fn new(slots: Vec<Slot>, vector_bytes: u8, slot_bytes: u32) -> Self {
        Self {
            is_placed: slots.iter().map(|slot| slot.area == Area::Constants).collect(),
            is_kept: slots.iter().map(|slot| slot.area == Area::Constants).collect(),
            definitions: vec![0; slots.len()],
            slots,
            vector_bytes: vector_bytes.into(),
            ends: [0, size_of::<Header>() as u32, slot_bytes],
            free: Default::default(),
            repeating: Vec::new(),
            routine: 0,
        }
    }

    /// How large an area must be.
    pub fn bytes(&self, area: Area) -> usize {
        (self.ends[area as usize] as usize).next_multiple_of(AREA_ALIGNMENT)
    }

    pub fn width(&self, register: Register) -> Width {
        self.slots[register.index()].width
    }

    pub fn constant(&self, register: Register) -> Option<Slot> {
        Some(self.slots[register.index()]).filter(|slot| slot.area == Area::Constants)
    }

    pub fn note_definition(&mut self, register: Register, position: usize) {
        self.definitions[register.index()] = position as u32;
    }

    /// A routine may need what it takes from outside at any later time.
    pub fn note_use(&mut self, register: Register) {
        self.is_kept[register.index()] |= self.definitions[register.index()] < self.routine;
    }

    pub fn of(&mut self, register: Register) -> Slot {
        let Slot { area, width, .. } = self.slots[register.index()];
        if !std::mem::replace(&mut self.is_placed[register.index()], true) {
            let free = self.free[area as usize][width as usize].pop();
            self.slots[register.index()].offset = free.unwrap_or_else(|| self.grow(area, width));
        }
        self.slots[register.index()]
    }

    /// Narrow homes come a vector's worth at a time, so that none is lost to alignment.
    fn grow(&mut self, area: Area, width: Width) -> i32 {
        let start = self.ends[area as usize].next_multiple_of(self.vector_bytes);
        let (end, bytes) = (start + self.vector_bytes, [4, 8, self.vector_bytes][width as usize]);
        self.ends[area as usize] = end;
        let others = (start + bytes..end).step_by(bytes as usize);
        self.free[area as usize][width as usize].extend(others.map(|offset| offset as i32));
        start as i32
    }

    /// No later step uses the register.
    pub fn release(&mut self, register: Register) {
        let Slot { area, offset, width } = self.slots[register.index()];
        if self.is_kept[register.index()] || !self.is_placed[register.index()] {
            return;
        }
        let definition = self.definitions[register.index()] as usize;
        let outermost = self.repeating.partition_point(|it| it.start <= definition);
        match self.repeating.get_mut(outermost) {
            Some(repeating) => repeating.needed.push(register),
            None => self.free[area as usize][width as usize].push(offset),
        }
    }

    pub fn begin_repeating(&mut self, start: usize) {
        self.repeating.push(Repeating { start, needed: Vec::new() });
    }

    pub fn begin_routine(&mut self, start: usize) {
        self.routine = start as u32;
    }

    /// Its callers come later, and must have none of the homes that it has used.
    pub fn end_routine(&mut self) {
        self.routine = 0;
        self.free[Area::Frame as usize] = Default::default();
    }

    pub fn end_loop(&mut self) {
        let needed = self.repeating.pop().expect("an open loop").needed;
        needed.into_iter().for_each(|register| self.release(register));
    }
}
