//! Finds the scalar accesses that can be done as one, such as the components of a `vec4`.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Shape, Shapes};
use crate::ir::{Address, Function, Op, Space, Value};

/// A group spans at most this many scalars.
pub const MAX_MEMBERS: u32 = 4;

type Members = SmallVec<[Value; MAX_MEMBERS as usize]>;

/// Loads are done where the first of a group stands, and stores where the last does.
pub struct Groups {
    /// The index in `groups` of each access that may share one.
    group_of: FxHashMap<Value, usize>,
    groups: Vec<Group>,
}

struct Group {
    members: Members,
    are_stores: bool,
}

impl Groups {
    pub fn new(function: &Function, shapes: &Shapes) -> Self {
        let mut this = Self { group_of: FxHashMap::default(), groups: Vec::new() };
        // The groups that may still grow, by their address less its offset, and their scalar's size.
        let mut open = FxHashMap::<(Address, u32), usize>::default();
        for (value, inst) in function.iter() {
            let (Op::Load(access) | Op::Store(access)) = inst.op else {
                if inst.op.is_control() || inst.op.has_effect() {
                    open.clear();
                }
                continue;
            };
            if access.space == Space::Private {
                continue;
            }
            let stores = inst.op.has_effect();
            let (address, bytes) = (function.address(value), function.accessed_type(value).bytes());
            let key = (Address { offset: 0, ..address.clone() }, bytes);
            let joins = open.get(&key).copied().filter(|&group| {
                let Group { members, are_stores } = &this.groups[group];
                let near = |&member: &Value| {
                    let distance = function.address(member).offset.abs_diff(address.offset);
                    distance % bytes == 0 && (1..MAX_MEMBERS).contains(&(distance / bytes))
                };
                *are_stores == stores && members.iter().all(near)
            });
            // No access moves past one that may touch the same bytes, unless both are loads.
            if access.volatile {
                open.clear();
            } else if access.space != Space::Constant {
                open.retain(|(other, _), group| {
                    other.space != access.space
                        || Some(*group) == joins
                        || !stores && !this.groups[*group].are_stores
                });
            }
            let is_uniform = |&arg: &Value| matches!(shapes.of(arg), Shape::Uniform(_));
            if access.volatile || inst.args[usize::from(stores)..].iter().all(is_uniform) {
                continue;
            }
            let group = joins.unwrap_or(this.groups.len());
            match this.groups.get_mut(group) {
                Some(group) => group.members.push(value),
                None => this.groups.push(Group { members: smallvec![value], are_stores: stores }),
            }
            this.group_of.insert(value, group);
            open.insert(key, group);
        }
        this
    }

    /// The accesses to do at `access`; `None` if it is done elsewhere.
    pub fn led_by(&self, access: Value) -> Option<Members> {
        let Some(&group) = self.group_of.get(&access) else { return Some(smallvec![access]) };
        let Group { members, are_stores } = &self.groups[group];
        let leader = if *are_stores { members.last() } else { members.first() };
        (leader == Some(&access)).then(|| members.clone())
    }
}
