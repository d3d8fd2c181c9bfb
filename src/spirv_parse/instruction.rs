//! A view of one instruction's words.

use rspirv::grammar::OperandKind;
use rspirv::spirv::Op;

use super::{Id, Problem, grammar, invalid};

/// An instruction. Once the module is checked, every operand that the grammar requires is there.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub op: Op,
    /// The index of its first word in the module.
    pub position: u32,
    /// 0 if it has none.
    pub result_type: Id,
    /// 0 if it has none.
    pub result: Id,
    /// The words after the result.
    pub operands: &'a [u32],
    word_count: u32,
}

impl<'a> Instruction<'a> {
    /// The instruction that `words` starts with.
    pub(super) fn decode(words: &'a [u32], position: u32) -> Result<Self, Problem> {
        let (word_count, opcode) = (words[0] >> 16, words[0] & 0xFFFF);
        if word_count == 0 {
            return Err(invalid!("its word count is 0"));
        }
        let Some(mut operands) = words.get(1..word_count as usize) else {
            let left = words.len();
            return Err(invalid!(
                "the module is truncated: {left} of {word_count} words are there"
            ));
        };
        let syntax = grammar::syntax(opcode).ok_or_else(|| invalid!("the opcode is unknown"))?;
        let (mut result_type, mut result) = (0, 0);
        for operand in syntax.operands.iter().take(2) {
            let field = match operand.kind {
                OperandKind::IdResultType => &mut result_type,
                OperandKind::IdResult => &mut result,
                _ => break,
            };
            *field = *operands.split_off_first().ok_or_else(grammar::missing_operand)?;
            if *field == 0 {
                return Err(invalid!("0 is not an id"));
            }
        }
        Ok(Self { op: syntax.opcode, position, result_type, result, operands, word_count })
    }

    pub(super) fn from_checked(words: &'a [u32], position: u32) -> Self {
        Self::decode(words, position).expect("the position is that of a checked instruction")
    }

    /// The position of the instruction that follows.
    pub fn next(&self) -> u32 {
        self.position + self.word_count
    }

    /// The string that starts at operand word `from`, and the words after it.
    pub fn string(&self, from: usize) -> (String, &'a [u32]) {
        let words = self.operands.get(from..).unwrap_or_default();
        let (text, rest) = words.split_at(string_words(words).unwrap_or(words.len()));
        (decode_string(text), rest)
    }
}

/// How many words the string at the start of `words` takes, if it ends.
pub(super) fn string_words(words: &[u32]) -> Option<usize> {
    words.iter().position(|word| word.to_le_bytes().contains(&0)).map(|last| last + 1)
}

pub(super) fn decode_string(words: &[u32]) -> String {
    let bytes: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A literal number of one or two words.
pub(super) fn decode_number(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |high, &word| high << 32 | u64::from(word))
}
