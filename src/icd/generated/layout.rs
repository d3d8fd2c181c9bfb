//! What the sequences of generated commands consist of.

use crate::abi::MAX_PUSH_CONSTANT_BYTES;
use crate::icd::device::Device;
use crate::icd::draw::indirect::DrawKind;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::ffi::{Allocator, List, Object, Out, Ref, Valid, members};
use crate::icd::newer::vk;

pub struct CommandsLayout {
    /// Each after its offset in a sequence.
    pub tokens: Vec<(u32, Token)>,
    pub stride: u32,
}

#[derive(Clone, Copy)]
pub enum Token {
    ExecutionSet(vk::ShaderStageFlags),
    PushConstants(vk::PushConstantRange),
    SequenceIndex(vk::PushConstantRange),
    IndexBuffer { is_direct3d: bool },
    VertexBuffer(u32),
    Draw(DrawKind),
    DrawCount(DrawKind),
    Dispatch,
    Trace,
}

impl Object for CommandsLayout {
    type Handle = vk::IndirectCommandsLayoutEXT;
}

members! {
    vk::IndirectCommandsLayoutCreateInfoEXT<'a> {
        tokens: List<'a, vk::IndirectCommandsLayoutTokenEXT<'a>> = p_tokens[token_count],
    }
    vk::IndirectCommandsLayoutTokenEXT<'a> {
        range: Valid<'a, vk::PushConstantRange> = data,
        word: Valid<'a, u32> = data,
        type_and_stages: Valid<'a, [u32; 2]> = data,
    }
}

pub fn create(
    _: Ref<Device>,
    info: Valid<vk::IndirectCommandsLayoutCreateInfoEXT>,
    _: Allocator,
    out: Out<vk::IndirectCommandsLayoutEXT>,
) -> Result<()> {
    let tokens = info.tokens().iter().map(|given| Ok((given.offset, token(given)?)));
    out.create(CommandsLayout {
        tokens: tokens.collect::<Result<_>>()?,
        stride: info.indirect_stride,
    });
    Ok(())
}

/// The numbers are those of `VkIndirectCommandsTokenTypeEXT`.
fn token(given: Valid<vk::IndirectCommandsLayoutTokenEXT>) -> Result<Token> {
    Ok(match given.ty {
        0 => Token::ExecutionSet(vk::ShaderStageFlags::from_raw(given.type_and_stages()[1])),
        1 | 1_000_135_000 => {
            check_limit(
                "the size of push constants",
                given.range().size.into(),
                MAX_PUSH_CONSTANT_BYTES as u64,
            )?;
            Token::PushConstants(*given.range())
        }
        2 | 1_000_135_001 => Token::SequenceIndex(*given.range()),
        3 => Token::IndexBuffer { is_direct3d: *given.word() == 2 },
        4 => Token::VertexBuffer(*given.word()),
        5 => Token::Draw(DrawKind::Indexed),
        6 => Token::Draw(DrawKind::Plain),
        7 => Token::DrawCount(DrawKind::Indexed),
        8 => Token::DrawCount(DrawKind::Plain),
        9 => Token::Dispatch,
        1_000_328_000 => Token::Draw(DrawKind::Meshes),
        1_000_328_001 => Token::DrawCount(DrawKind::Meshes),
        1_000_386_004 => Token::Trace,
        _ => {
            return Err(Error::Usage(
                "the type of a token belongs to an extension that is not enabled",
            ));
        }
    })
}
