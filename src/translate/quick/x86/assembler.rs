//! The bytes of x86-64 instructions. A general encoder would take longer than all the rest of the tier.

use crate::translate::quick::steps::Label;

/// A general register, by its number.
pub type General = u8;
pub const RAX: General = 0;
pub const RCX: General = 1;
pub const RDX: General = 2;
pub const RSI: General = 6;
pub const RDI: General = 7;
pub const R8: General = 8;
pub const R9: General = 9;
pub const R10: General = 10;
pub const R11: General = 11;

/// `base + (index << shift) + displacement`. The base is none of `rsp`, `rbp`, `r12` and `r13`.
#[derive(Clone, Copy)]
pub struct Memory {
    pub base: General,
    pub index: Option<(General, u8)>,
    pub displacement: i32,
}

#[derive(Clone, Copy)]
pub enum Operand {
    /// A general, vector or mask register, whichever the instruction takes.
    Register(u8),
    Memory(Memory),
    /// A word for all lanes, which only AVX-512 can take from memory.
    Broadcast(Memory),
}

/// How a vector instruction is encoded.
#[derive(Clone, Copy)]
pub struct Form {
    /// None, `66`, `F3` or `F2`.
    pub prefix: u8,
    /// 1 for `0F`, 2 for `0F38` and 3 for `0F3A`.
    pub map: u8,
    pub opcode: u8,
    /// Whether its lanes have 64 bits.
    pub is_wide: bool,
    /// The bytes of an operand in memory, if it is not a whole vector.
    pub memory_bytes: Option<u8>,
}

/// The codes of `jcc`, `setcc` and `cmovcc`.
#[derive(Clone, Copy)]
pub enum Condition {
    Below = 2,
    Equal = 4,
    NotEqual = 5,
    BelowOrEqual = 6,
    Above = 7,
    Sign = 8,
    Less = 12,
    GreaterOrEqual = 13,
    LessOrEqual = 14,
    Greater = 15,
}

/// The opcodes of `op register, operand`. With a constant, an eighth of one stands for the register.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add = 0x03,
    Or = 0x0B,
    And = 0x23,
    Sub = 0x2B,
    Xor = 0x33,
    Compare = 0x3B,
}

pub struct Assembler {
    bytes: Vec<u8>,
    /// The offset of each label.
    labels: Vec<u32>,
    /// The end of each displacement that leads to a label.
    references: Vec<(u32, Label)>,
}

pub fn at(base: General, displacement: i32) -> Memory {
    Memory { base, index: None, displacement }
}

pub fn sum(base: General, index: General) -> Memory {
    Memory { base, index: Some((index, 0)), displacement: 0 }
}

impl From<u8> for Operand {
    fn from(register: u8) -> Self {
        Self::Register(register)
    }
}

impl From<Memory> for Operand {
    fn from(memory: Memory) -> Self {
        Self::Memory(memory)
    }
}

impl Operand {
    /// The bits of its registers that are above the three in ModRM and SIB.
    fn extensions(self) -> (u8, u8) {
        match self {
            Self::Register(register) => (register >> 4, register >> 3 & 1),
            Self::Memory(memory) | Self::Broadcast(memory) => {
                (memory.index.map_or(0, |(index, _)| index >> 3), memory.base >> 3)
            }
        }
    }
}

impl Assembler {
    /// The first so many labels exist already.
    pub fn new(labels: u32, capacity: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(capacity),
            labels: vec![0; labels as usize],
            references: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (end, label) in self.references {
            let distance = self.labels[label.0 as usize].wrapping_sub(end);
            self.bytes[end as usize - 4..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        self.bytes
    }

    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.offset();
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn jump(&mut self, to: Label) {
        self.refer(&[0xE9], to);
    }

    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.refer(&[0x0F, 0x80 + condition as u8], to);
    }

    pub fn call(&mut self, to: Label) {
        self.refer(&[0xE8], to);
    }

    /// Puts a label's address in `rax`.
    pub fn find(&mut self, label: Label) {
        self.refer(&[0x48, 0x8D, 0x05], label);
    }

    pub fn jump_to(&mut self, address: impl Into<Operand>) {
        self.general(false, &[0xFF], 4, address);
    }

    pub fn ret(&mut self) {
        self.raw(&[0xC3]);
    }

    fn refer(&mut self, opcode: &[u8], to: Label) {
        self.raw(opcode);
        self.raw(&[0; 4]);
        self.references.push((self.offset(), to));
    }

    /// An instruction on general registers of 32 bits, or of 64 if it `is_long`.
    pub fn general(
        &mut self,
        is_long: bool,
        opcode: &[u8],
        register: u8,
        operand: impl Into<Operand>,
    ) {
        let operand = operand.into();
        let (index, base) = operand.extensions();
        let rex = u8::from(is_long) << 3 | register >> 3 << 2 | index << 1 | base;
        if rex != 0 {
            self.raw(&[0x40 | rex]);
        }
        self.raw(opcode);
        self.operands(register, operand, 1);
    }

    pub fn load(&mut self, is_long: bool, to: General, from: impl Into<Operand>) {
        self.general(is_long, &[0x8B], to, from);
    }

    /// Loads 1, 2, 4 or 8 bytes, and extends them with zeros.
    pub fn load_bytes(&mut self, bytes: u8, to: General, from: Memory) {
        match bytes {
            1 => self.general(false, &[0x0F, 0xB6], to, from),
            2 => self.general(false, &[0x0F, 0xB7], to, from),
            _ => self.load(bytes == 8, to, from),
        }
    }

    /// Stores 1, 2, 4 or 8 bytes of `rax`, `rcx` or `rdx`.
    pub fn store_bytes(&mut self, bytes: u8, to: Memory, from: General) {
        if bytes == 2 {
            self.raw(&[0x66]);
        }
        self.general(bytes == 8, &[if bytes == 1 { 0x88 } else { 0x89 }], from, to);
    }

    /// A constant word, extended with zeros.
    pub fn load_constant(&mut self, to: General, bits: u32) {
        self.general(false, &[0xC7], 0, to);
        self.raw(&bits.to_le_bytes());
    }

    pub fn load_address(&mut self, to: General, memory: Memory) {
        self.general(true, &[0x8D], to, memory);
    }

    pub fn arithmetic(
        &mut self,
        op: Arithmetic,
        is_long: bool,
        to: General,
        from: impl Into<Operand>,
    ) {
        self.general(is_long, &[op as u8], to, from);
    }

    pub fn by_constant(
        &mut self,
        op: Arithmetic,
        is_long: bool,
        to: impl Into<Operand>,
        constant: i32,
    ) {
        self.general(is_long, &[0x81], op as u8 >> 3, to);
        self.raw(&constant.to_le_bytes());
    }

    pub fn move_if(
        &mut self,
        condition: Condition,
        is_long: bool,
        to: General,
        from: impl Into<Operand>,
    ) {
        self.general(is_long, &[0x0F, 0x40 + condition as u8], to, from);
    }

    /// An instruction on vectors of 16, 32 or 64 `bytes`. `second` is 0 if it has no such operand.
    pub fn vector(
        &mut self,
        form: Form,
        bytes: u8,
        first: u8,
        second: u8,
        third: impl Into<Operand>,
    ) {
        self.masked(form, bytes, [first, second], third.into(), None);
    }

    /// The same for the lanes of `k1`, if there is a `masking`: true zeroes the others.
    pub fn masked(
        &mut self,
        form: Form,
        bytes: u8,
        [first, second]: [u8; 2],
        third: Operand,
        masking: Option<bool>,
    ) {
        let (index, base) = third.extensions();
        let inverted = !(first >> 3 << 7 | index << 6 | base << 5) & 0xE0;
        let middle = u8::from(form.is_wide) << 7 | (!second & 15) << 3 | form.prefix;
        let is_high = (first | second) >= 16 || matches!(third, Operand::Register(16..));
        if bytes < 64 && !is_high {
            self.raw(&[0xC4, inverted | form.map, middle | bytes >> 5 << 2, form.opcode]);
            return self.operands(first, third, 1);
        }
        let is_broadcast = matches!(third, Operand::Broadcast(_));
        let mask = masking.map_or(0, |zeroes| u8::from(zeroes) << 7 | 1);
        self.raw(&[
            0x62,
            inverted | !first & 16 | form.map,
            middle | 4,
            mask | bytes >> 5 << 5 | u8::from(is_broadcast) << 4 | (!second & 16) >> 1,
            form.opcode,
        ]);
        self.operands(
            first,
            third,
            if is_broadcast { 4 } else { form.memory_bytes.unwrap_or(bytes) },
        );
    }

    /// ModRM and what follows it. A short displacement counts in steps of `unit` bytes.
    fn operands(&mut self, register: u8, operand: Operand, unit: u8) {
        let register = (register & 7) << 3;
        let Memory { base, index, displacement } = match operand {
            Operand::Register(other) => return self.raw(&[0xC0 | register | other & 7]),
            Operand::Memory(memory) | Operand::Broadcast(memory) => memory,
        };
        let is_whole = displacement.trailing_zeros() >= unit.trailing_zeros();
        let short = i8::try_from(displacement >> unit.trailing_zeros()).ok().filter(|_| is_whole);
        let mode = if short.is_some() { 0x40 } else { 0x80 };
        match index {
            Some((index, shift)) => {
                self.raw(&[mode | register | 4, shift << 6 | (index & 7) << 3 | base & 7])
            }
            None => self.raw(&[mode | register | base & 7]),
        }
        match short {
            Some(steps) => self.raw(&[steps as u8]),
            None => self.raw(&displacement.to_le_bytes()),
        }
    }
}
