//! The shader's accesses to memory that others can see, with the parts of each vector joined again.

use rspirv::grammar::INSTRUCTION_TABLE;
use rustc_hash::FxHashSet;

use super::Context;
use super::bounds::is_of_push_constants;
use super::context::Shader;
use super::images::dimensionality;
use crate::check::probes::{CheckedStage, Verb};
use crate::image::touch::{self, TouchedTexel};
use crate::ir::image::{self, Action, ImageOperands};
use crate::ir::marks::{Mark, Reach};
use crate::ir::{Address, Atomic, Op, Space, Value};

pub const MAX_BYTES: u32 = 16;

#[derive(Clone)]
pub struct Access {
    /// The loads or the stores, or one atomic, or the mark of a read of constant memory.
    pub parts: Vec<Value>,
    pub address: Address,
    pub bytes: u32,
    /// `Verb::Access` is an atomic that both reads and writes.
    pub verb: Verb,
}

/// In the order in which they are due.
pub struct Accesses(Vec<(Value, Access)>);

impl Accesses {
    pub fn new(shader: &Shader) -> Self {
        let function = shader.function;
        let (mut all, mut is_open) = (Vec::<Access>::new(), false);
        let mut positions = FxHashSet::default();
        for (value, inst) in function.iter() {
            if let Op::Mark(Mark::Access { reach, .. }, _) = inst.op {
                positions.extend(reach.is_in_device_memory().then_some(inst.position));
                if let Some(access) = of_constants(shader, value) {
                    all.push(access);
                    is_open = false;
                }
            }
            is_open &= !inst.op.is_control() && inst.op != Op::Barrier;
            // In other stages, the driver's own memory is in these spaces too.
            match (inst.op.memory(), shader.stage) {
                (Some(_), _) if is_of_ray_query(shader, inst.position) => continue,
                (Some((Space::Buffer | Space::Shared, _)), CheckedStage::Compute) => {}
                (Some((Space::Buffer, _)), _) if positions.contains(&inst.position) => {}
                _ => continue,
            }
            let (address, bytes) = (function.address(value), function.accessed_type(value).bytes());
            let joins = |last: &&mut Access| {
                let (first, next) =
                    (&function[last.parts[0]], last.address.offset.saturating_add(last.bytes));
                (first.op, first.position) == (inst.op, inst.position)
                    && last.bytes + bytes <= MAX_BYTES
                    && address == Address { offset: next, ..last.address.clone() }
            };
            match all.last_mut().filter(|_| is_open).filter(joins) {
                Some(last) => {
                    last.parts.push(value);
                    last.bytes += bytes;
                }
                None => {
                    all.push(Access { parts: vec![value], address, bytes, verb: verb(inst.op) })
                }
            }
            is_open = !matches!(inst.op, Op::Atomic(..));
        }
        // An atomic is checked before it changes what is there.
        let due = |access: &Access| match access.parts[access.parts.len() - 1] {
            last if matches!(function[last].op, Op::Atomic(..)) => last,
            last => Value::at(last.index() + 1),
        };
        let whole = all.into_iter().flat_map(|access| access.in_words_or_parts(shader));
        let mut all: Vec<_> = whole.map(|access| (due(&access), access)).collect();
        all.sort_by_key(|&(due, _)| due);
        Self(all)
    }

    pub fn all(&self) -> impl Iterator<Item = &Access> {
        self.0.iter().map(|(_, access)| access)
    }

    /// Those whose checks go before `value`.
    pub fn due_at(&self, value: Value) -> impl Iterator<Item = &Access> {
        let rest = &self.0[self.0.partition_point(|&(due, _)| due < value)..];
        rest.iter().take_while(move |&&(due, _)| due == value).map(|(_, access)| access)
    }
}

impl Access {
    pub fn first(&self) -> Value {
        self.parts[0]
    }

    /// The greatest power of two that its size and its offset are sure to be multiples of.
    pub fn granule(&self) -> u32 {
        let strides = self.address.terms.iter().map(|&(_, stride)| stride);
        let certain = 1
            << strides.fold(self.bytes | self.address.offset, |all, it| all | it).trailing_zeros();
        // Every scalar is aligned, whatever its address is made of.
        let scalar = self.bytes / self.parts.len() as u32;
        if self.bytes.is_multiple_of(self.parts.len() as u32) && scalar.is_power_of_two() {
            scalar.max(certain)
        } else {
            certain
        }
    }

    fn in_words_or_parts(self, shader: &Shader) -> Vec<Self> {
        let bytes = |&part: &Value| shader.function.accessed_type(part).bytes();
        if self.parts.len() == 1
            || self.granule() >= 4 && self.parts.iter().all(|it| bytes(it) == bytes(&self.first()))
        {
            return vec![self];
        }
        let alone = |part: &Value| Self {
            parts: vec![*part],
            address: shader.function.address(*part),
            bytes: bytes(part),
            verb: self.verb,
        };
        self.parts.iter().map(alone).collect()
    }
}

/// What such an instruction reads is the driver's: the inside of an acceleration structure.
fn is_of_ray_query(shader: &Shader, position: u32) -> bool {
    let opcode = || shader.origins.module.binary.instruction(position).op;
    position != 0 && INSTRUCTION_TABLE.get(opcode()).opname.starts_with("RayQuery")
}

fn verb(op: Op) -> Verb {
    match op {
        Op::Store(_) | Op::Atomic(_, Atomic::Store, _) => Verb::Write,
        Op::Load(_) | Op::Atomic(_, Atomic::Load, _) => Verb::Read,
        _ => Verb::Access,
    }
}

/// Loads of constants may run early, so a mark stands for them. Only its first byte is sure to be read.
fn of_constants(shader: &Shader, mark: Value) -> Option<Access> {
    let (inst, module) = (&shader.function[mark], shader.origins.module);
    let Op::Mark(Mark::Access { subscripts, reach, .. }, _) = inst.op else { return None };
    let is_uniform = reach == Reach::Descriptor { is_uniform: true }
        && !is_of_push_constants(module, &module.binary.instruction(inst.position));
    (is_uniform || reach == Reach::Attribute).then(|| Access {
        parts: vec![mark],
        address: shader
            .function
            .marked_address(&shader.marked(mark)[2 * usize::from(subscripts)..]),
        bytes: 1,
        verb: Verb::Read,
    })
}

/// What an instruction does to an image's memory, if anything.
pub fn image_verb(shader: &Shader, value: Value) -> Option<Verb> {
    let inst = &shader.function[value];
    let Op::Image(op) = inst.op else { return None };
    let is_of_tile = dimensionality(shader.origins.module, inst.position)
        == Some(rspirv::spirv::Dim::DimSubpassData);
    (!is_of_tile).then_some(match op.action {
        Action::Write { .. } | Action::Atomic(Atomic::Store, ..) => Verb::Write,
        Action::Atomic(atomic, ..) if atomic != Atomic::Load => Verb::Access,
        _ => Verb::Read,
    })
}

/// The texel that an image operation touches.
pub fn texel(cx: Context<'_>, value: Value) -> Option<TouchedTexel<'_>> {
    let inst = &cx.shader.function[value];
    let Op::Image(op) = inst.op else { return None };
    let args: Vec<_> = inst.args.iter().map(|&arg| cx.get(arg)).collect();
    let (descriptors, words) = image::split_arguments(&args);
    let operands = ImageOperands::from_words(cx.b, op, words.iter().copied());
    touch::texel(op, descriptors.map(|it| it.pointer()), &operands)
}
