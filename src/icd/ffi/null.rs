//! Names the argument or member in which a program has passed a null that Vulkan forbids.

use crate::icd::error::Error;

/// A line for each command: its name, and then those of its parameters.
const PARAMETERS: &str = include_str!("parameters.txt");

/// Where a raw value came from.
#[derive(Clone, Copy)]
pub enum Origin {
    /// Counted from 1.
    Parameter(usize),
    /// The structure and its member, as ash spells them.
    Member(&'static (&'static str, &'static str)),
}

#[derive(Clone, Copy)]
pub(super) enum Null {
    Handle,
    Pointer,
    /// An element of an array.
    Element,
}

/// What a call unwinds with.
pub(super) struct NullArgument(Origin, Null);

impl Origin {
    /// Ends the call, and its trampoline reports why. Unlike a panic, this prints nothing itself.
    #[cold]
    pub(super) fn refuse(self, null: Null) -> ! {
        std::panic::resume_unwind(Box::new(NullArgument(self, null)))
    }
}

impl NullArgument {
    pub fn to_error(&self, command: &str) -> Error {
        let name = match self.0 {
            Origin::Parameter(number) => {
                parameter_name(command, number).map_or(format!("argument {number}"), String::from)
            }
            Origin::Member((structure, member)) => member_name(structure, member),
        };
        Error::Null(match self.1 {
            Null::Handle => format!("{name} is VK_NULL_HANDLE"),
            Null::Pointer => format!("{name} is NULL"),
            Null::Element => format!("an element of {name} is null"),
        })
    }
}

/// `number` counts from 1.
pub fn parameter_name(command: &str, number: usize) -> Option<&'static str> {
    let mut lines = PARAMETERS.lines().map(|line| line.split(' '));
    lines.find(|words| words.clone().next() == Some(command))?.nth(number)
}

/// `vk::SubmitInfo<'a>` and `p_command_buffers` are `VkSubmitInfo::pCommandBuffers`.
fn member_name(structure: &str, member: &str) -> String {
    let mut name = format!(
        "Vk{}::",
        structure
            .split('<')
            .next()
            .and_then(|path| path.rsplit(':').next())
            .unwrap_or_default()
            .trim()
    );
    for (index, word) in member.split('_').enumerate() {
        let (first, rest) = word.split_at(word.len().min(1));
        name += &if index == 0 { first.into() } else { first.to_uppercase() };
        name += rest;
    }
    name
}
