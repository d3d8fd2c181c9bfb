//! Prints a module as SPIR-V assembly, in the syntax of `spirv-as`.

use rspirv::binary::Disassemble;
use rspirv::dr;
use rspirv::grammar::{OperandKind, ext_inst_table};
use rspirv::spirv::Op;

use super::binary::HEADER_WORDS;
use super::constants::sign_extend;
use super::grammar::{self, Operand};
use super::instruction::{decode_number, decode_string};
use super::spec_op::float_value;
use super::{Binary, Error, Id, Instruction};

/// A module as SPIR-V assembly, with ids as numbers. It need not be one that Softlane can run.
pub fn disassemble(bytes: &[u8]) -> Result<String, Error> {
    let binary = Binary::parse(bytes)?;
    let ((major, minor), generator, bound) = (binary.version(), binary.words[2], binary.words[3]);
    let mut text = format!(
        "; SPIR-V\n; Version: {major}.{minor}\n; Generator: {generator:#010x}\n; Bound: {bound}\n"
    );
    let width = format!("%{bound} = ").len();
    for inst in binary.instructions(HEADER_WORDS, binary.words.len() as u32) {
        let result = if inst.result == 0 { String::new() } else { format!("%{} = ", inst.result) };
        text += &format!("{result:>width$}{}\n", binary.assembly(&inst));
    }
    Ok(text)
}

impl Binary {
    /// An instruction from its opcode on.
    pub fn assembly(&self, inst: &Instruction) -> String {
        let mut text = format!("Op{:?}", inst.op);
        if inst.result_type != 0 {
            text += &format!(" %{}", inst.result_type);
        }
        let mut print =
            |operand: Operand| text += &format!(" {}", print_operand(self, inst, operand));
        grammar::walk(self, inst, &mut print).expect("a checked instruction");
        text
    }
}

fn print_operand(binary: &Binary, inst: &Instruction, operand: Operand) -> String {
    match operand {
        Operand::Id(id) => format!("%{id}"),
        Operand::String(words) => {
            format!("\"{}\"", decode_string(words).replace('\\', "\\\\").replace('"', "\\\""))
        }
        Operand::Number(words) => {
            let ty = match inst.op {
                Op::Constant | Op::SpecConstant => inst.result_type,
                Op::Switch => binary.definition(inst.operands[0]).map_or(0, |s| s.result_type),
                _ => 0,
            };
            print_number(binary, ty, decode_number(words))
        }
        Operand::Enumerant(kind, word) => {
            enumerant_name(binary, inst, kind, word).unwrap_or_else(|| word.to_string())
        }
    }
}

fn print_number(binary: &Binary, ty: Id, value: u64) -> String {
    match binary.definition(ty).map(|ty| (ty.op, ty.operands)) {
        Some((Op::TypeInt, &[bits @ 1..=64, 1])) => sign_extend(value, bits).to_string(),
        Some((Op::TypeFloat, &[bits @ (16 | 32 | 64)])) => print_float(value, bits),
        _ => value.to_string(),
    }
}

/// Infinity and NaN are written as hexadecimal floats, with the exponent past the largest.
fn print_float(value: u64, bits: u32) -> String {
    let number = float_value(value, bits);
    let (fraction_bits, exponent) = match bits {
        _ if number.is_finite() && bits == 64 => return format!("{number:?}"),
        _ if number.is_finite() => return format!("{:?}", number as f32),
        16 => (10, 16),
        32 => (23, 128),
        _ => (52, 1024),
    };
    let sign = if value >> (bits - 1) & 1 == 1 { "-" } else { "" };
    let fraction = format!(".{:016x}", value << (64 - fraction_bits));
    format!("{sign}0x1{}p+{exponent}", fraction.trim_end_matches('0').trim_end_matches('.'))
}

fn enumerant_name(
    binary: &Binary,
    inst: &Instruction,
    kind: OperandKind,
    word: u32,
) -> Option<String> {
    match kind {
        OperandKind::LiteralSpecConstantOpInteger => Some(grammar::syntax(word)?.opname.into()),
        OperandKind::LiteralExtInstInteger => {
            let set = binary.definition(inst.operands[0])?.string(0).0;
            Some(ext_inst_table(&set)?.lookup_opcode(word)?.opname.into())
        }
        _ => Some(match grammar::enumerant(kind, word)? {
            // Rust names cannot start with a digit, so rspirv's have a prefix.
            dr::Operand::Dim(dim) => format!("{dim:?}").trim_start_matches("Dim").into(),
            known => known.disassemble(),
        }),
    }
}
