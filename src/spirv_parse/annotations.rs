//! Decorations and names, with decoration groups applied.

use rspirv::spirv::{Decoration, Op};

use super::{Binary, Error, Id, Instruction, Problem, limits};

/// What carries a decoration or a name: an id, or one member of a struct type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Annotated {
    id: Id,
    member: Option<u32>,
}

impl Annotated {
    pub fn member(id: Id, member: u32) -> Self {
        Self { id, member: Some(member) }
    }
}

impl From<Id> for Annotated {
    fn from(id: Id) -> Self {
        Self { id, member: None }
    }
}

/// All names and decorations of a module, sorted for a binary search.
#[derive(Debug, Default)]
pub(super) struct Annotations(Vec<Annotation>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Annotation {
    target: Annotated,
    /// `None` for a name.
    decoration: Option<u32>,
    /// The instruction that gives it.
    position: u32,
}

impl Annotations {
    pub fn read(binary: &Binary) -> Result<Self, Error> {
        let mut direct = Vec::new();
        let mut groups = Vec::new();
        for position in binary.declarations() {
            let inst = binary.instruction(position);
            let words = inst.operands;
            let (target, decoration) = match inst.op {
                Op::Name => (words[0].into(), None),
                Op::MemberName => (Annotated::member(words[0], words[1]), None),
                Op::Decorate | Op::DecorateId => (words[0].into(), Some(words[1])),
                Op::MemberDecorate | Op::MemberDecorateIdEXT => {
                    (Annotated::member(words[0], words[1]), Some(words[2]))
                }
                Op::GroupDecorate | Op::GroupMemberDecorate => {
                    groups.push(inst);
                    continue;
                }
                _ => continue,
            };
            direct.push(Annotation { target, decoration, position });
        }
        direct.sort_unstable();
        let mut grouped = Vec::new();
        for inst in &groups {
            apply_group(inst, &direct, &mut grouped).map_err(|p| binary.error(inst.position, p))?;
        }
        direct.append(&mut grouped);
        direct.sort_unstable();
        Ok(Self(direct))
    }

    fn find(&self, target: Annotated, decoration: Option<u32>) -> Option<u32> {
        let at = self.0.binary_search_by_key(&(target, decoration), |a| (a.target, a.decoration));
        Some(self.0[at.ok()?].position)
    }
}

fn apply_group(
    inst: &Instruction,
    direct: &[Annotation],
    grouped: &mut Vec<Annotation>,
) -> Result<(), Problem> {
    let group = Annotated::from(inst.operands[0]);
    let first = direct.partition_point(|a| (a.target, a.decoration) <= (group, None));
    let decorations = &direct[first..direct.partition_point(|a| a.target <= group)];
    let targets = inst.operands[1..].chunks(if inst.op == Op::GroupDecorate { 1 } else { 2 });
    limits::DECORATIONS.check((grouped.len() + decorations.len() * targets.len()) as u64)?;
    for words in targets {
        let target = Annotated { id: words[0], member: words.get(1).copied() };
        grouped.extend(decorations.iter().map(|&decoration| Annotation { target, ..decoration }));
    }
    Ok(())
}

impl Binary {
    /// The operands of a decoration, if the target has it.
    fn decoration_operands(&self, target: Annotated, decoration: Decoration) -> Option<&[u32]> {
        let inst = self.instruction(self.annotations.find(target, Some(decoration as u32))?);
        Some(
            &inst.operands[if matches!(inst.op, Op::MemberDecorate | Op::MemberDecorateIdEXT) {
                3
            } else {
                2
            }..],
        )
    }

    /// Whether anything in the module has this decoration.
    pub fn has_decoration(&self, decoration: Decoration) -> bool {
        self.annotations.0.iter().any(|annotation| annotation.decoration == Some(decoration as u32))
    }

    pub fn is_decorated(&self, target: impl Into<Annotated>, decoration: Decoration) -> bool {
        self.decoration_operands(target.into(), decoration).is_some()
    }

    /// The first operand of a decoration, if the target has it.
    pub fn decoration(&self, target: impl Into<Annotated>, decoration: Decoration) -> Option<u32> {
        self.decoration_operands(target.into(), decoration)?.first().copied()
    }

    /// The name from `OpName` or `OpMemberName`, unless it is empty.
    pub fn name(&self, target: impl Into<Annotated>) -> Option<String> {
        let inst = self.instruction(self.annotations.find(target.into(), None)?);
        Some(inst.string(if inst.op == Op::Name { 1 } else { 2 }).0).filter(|name| !name.is_empty())
    }

    /// An id as messages show it: `'name'`, else `%7`.
    pub fn label(&self, id: Id) -> String {
        self.name(id).map_or_else(|| format!("%{id}"), |name| format!("'{}'", name.escape_debug()))
    }
}
