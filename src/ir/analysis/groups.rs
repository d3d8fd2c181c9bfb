//! Finds the scalar accesses that can be done as one, such as the components of a `vec4`.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Guesses, Shape, Shapes, Sums};
use crate::ir::{Address, Binary, Function, Input, Op, Space, Type, Value};

/// A group spans at most this many scalars.
pub const MAX_MEMBERS: u32 = 4;
/// How far apart the loads of one structure may lie.
const MAX_STRUCTURE_BYTES: u64 = 64;
/// Only the latest groups may still grow, so that the search takes linear time.
const MAX_OPEN: usize = 32;
/// Up to this far apart, places that differ in their constants are not the same by wrapping.
const MAX_DISTANCE: u64 = 1 << 30;

type Members = SmallVec<[Value; MAX_MEMBERS as usize]>;

/// Loads are done where the first of a group stands, and stores and sums where the last does.
#[derive(Default)]
pub struct Groups {
    /// The index in `groups` of each access that may share one, and its place.
    group_of: FxHashMap<Value, (usize, Place)>,
    groups: Vec<Group>,
}

struct Group {
    members: Members,
    key: Key,
    /// Later groups of loads from the same structure, which may be done together with this one.
    followers: SmallVec<[usize; 2]>,
    is_follower: bool,
}

/// What the members of a group have in common.
#[derive(PartialEq)]
struct Key {
    kind: Kind,
    /// Without the constants of a [`Place`].
    address: Address,
    bytes: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Load,
    Store,
    Sum,
}

/// The constants of an address, in bytes.
#[derive(Clone, Copy)]
struct Place {
    offset: i64,
    /// What a constant adds to the last index. Unlike the offset, it may make the index wrap.
    step: i64,
}

impl Groups {
    /// The members of each group differ only in their offset.
    pub fn new(function: &Function, shapes: &Shapes) -> Self {
        Self::find(function, shapes, |_| false, |_| false)
    }

    /// Also groups sums, and `a[i]` with `a[i + 1]` if neighbouring lanes leave room for both.
    pub fn with_steps(
        function: &Function,
        shapes: &Shapes,
        guesses: &Guesses,
        sums: &Sums,
    ) -> Self {
        let is_spread = |index| {
            let guessed = || Some(&guesses.get(index)?.offsets[..]);
            match (shapes.of(index), shapes.offsets(index).map(|it| it.0).or_else(guessed)) {
                (Shape::Uniform(_), _) => false,
                (_, Some(offsets)) => !matches!(offsets[1], 1 | u32::MAX),
                (shape, None) => shape == Shape::Varying { near: false },
            }
        };
        Self::find(function, shapes, is_spread, |access| sums.contains(access))
    }

    /// The accesses to do at `access`; `None` if it is done elsewhere.
    pub fn led_by(&self, access: Value) -> Option<Members> {
        let Some(&(group, _)) = self.group_of.get(&access) else { return Some(smallvec![access]) };
        let Group { members, key, .. } = &self.groups[group];
        let leader = if key.kind == Kind::Load { members.first() } else { members.last() };
        (leader == Some(&access)).then(|| members.clone())
    }

    /// The members of the later groups that load from the same structure, and may move up to `load`.
    pub fn followers(&self, load: Value) -> impl Iterator<Item = &[Value]> {
        let followers = self.group_of.get(&load).map(|&(group, _)| &self.groups[group].followers);
        followers.into_iter().flatten().map(|&group| &self.groups[group].members[..])
    }

    /// Where an access lies among the others of its group, in bytes, unless an index wraps.
    pub fn position(&self, access: Value) -> i64 {
        self.group_of.get(&access).map_or(0, |(_, place)| place.position())
    }

    fn find(
        function: &Function,
        shapes: &Shapes,
        is_spread: impl Fn(Value) -> bool,
        is_sum: impl Fn(Value) -> bool,
    ) -> Self {
        let (mut this, mut open) = (Self::default(), Vec::<usize>::new());
        for (value, inst) in function.iter() {
            let kind = match inst.op {
                Op::Load(access) | Op::Store(access) if access.space == Space::Private => continue,
                // Such accesses count on lockstep. Between threads, only fences order any.
                Op::Load(it) | Op::Store(it) if it.volatile && it.space != Space::Buffer => None,
                Op::Load(_) => Some(Kind::Load),
                Op::Store(_) => Some(Kind::Store),
                Op::Atomic(..) if is_sum(value) => Some(Kind::Sum),
                op if op.is_control() || op.has_effect() => None,
                _ => continue,
            };
            let Some(kind) = kind else {
                open.clear();
                continue;
            };
            let (key, place) = Key::of(function, value, kind, &is_spread);
            open.retain(|&group| this.may_pass(function, &this.groups[group], &key, place));
            let first_of_address = inst.op.memory().map_or(0, |(_, first)| first);
            let is_uniform = |&arg: &Value| matches!(shapes.of(arg), Shape::Uniform(_));
            if inst.args[first_of_address..].iter().all(is_uniform) {
                continue;
            }
            let has_room = |&group: &usize| this.has_room(&this.groups[group], &key, place);
            let group = open.iter().copied().rfind(has_room).unwrap_or_else(|| {
                let group = this.begin_group(&open, key, place);
                open.push(group);
                group
            });
            this.groups[group].members.push(value);
            this.group_of.insert(value, (group, place));
            open.drain(..open.len().saturating_sub(MAX_OPEN));
        }
        this
    }

    fn begin_group(&mut self, open: &[usize], key: Key, place: Place) -> usize {
        let (new, is_near) = (self.groups.len(), |other: Place| {
            other.step == place.step && other.offset.abs_diff(place.offset) < MAX_STRUCTURE_BYTES
        });
        let leads = |&group: &usize| {
            let group = &self.groups[group];
            group.key == key && !group.is_follower && self.places(group).all(is_near)
        };
        let leader = open.iter().copied().rfind(leads).filter(|_| key.kind == Kind::Load);
        if let Some(leader) = leader {
            self.groups[leader].followers.push(new);
        }
        let (members, followers) = Default::default();
        self.groups.push(Group { members, key, followers, is_follower: leader.is_some() });
        new
    }

    fn places(&self, group: &Group) -> impl Iterator<Item = Place> {
        group.members.iter().map(|member| self.group_of[member].1)
    }

    /// Whether the members of a group may move past an access.
    fn may_pass(&self, function: &Function, group: &Group, key: &Key, place: Place) -> bool {
        let is_clear = |other: Place| {
            other.position().abs_diff(place.position()) >= key.bytes.into()
                && other.offset.abs_diff(place.offset) < MAX_DISTANCE
                && other.step.abs_diff(place.step) < MAX_DISTANCE
        };
        (group.key.kind, key.kind) == (Kind::Load, Kind::Load)
            || are_apart(function, &group.key.address, &key.address)
            || group.key == *key && self.places(group).all(is_clear)
    }

    /// The lowest member must have the lowest index, so that none wraps if that one is inside.
    fn has_room(&self, group: &Group, key: &Key, place: Place) -> bool {
        let is_near = |other: Place| {
            let (distance, bytes) = (other.position().abs_diff(place.position()), key.bytes.into());
            distance.is_multiple_of(bytes)
                && (1..MAX_MEMBERS.into()).contains(&(distance / bytes))
                && (other.offset - place.offset).signum() * (other.step - place.step).signum() >= 0
        };
        group.key == *key && self.places(group).all(is_near)
    }
}

impl Key {
    fn of(
        function: &Function,
        access: Value,
        kind: Kind,
        is_spread: impl Fn(Value) -> bool,
    ) -> (Self, Place) {
        let (mut address, bytes) =
            (function.address(access), function.accessed_type(access).bytes());
        let mut place = Place { offset: std::mem::take(&mut address.offset).into(), step: 0 };
        if let Some((index, stride)) = address.terms.last_mut()
            && (kind != Kind::Sum && *stride <= bytes * MAX_MEMBERS)
            && let Some((rest, constant)) = split_sum(function, *index)
            && is_spread(*index)
        {
            (*index, place.step) = (rest, Type::I32.signed(constant) * i64::from(*stride));
        }
        (Self { kind, address, bytes }, place)
    }
}

impl Place {
    fn position(self) -> i64 {
        self.offset + self.step
    }
}

/// Whether two addresses are in different spaces, or in different variables of workgroup memory.
fn are_apart(function: &Function, a: &Address, b: &Address) -> bool {
    let variable = |address: &Address| {
        let (base, start) = split_sum(function, address.base).unwrap_or((address.base, 0));
        let size = function.constant(address.size)?;
        (function[base].op == Op::Input(Input::Shared)).then(|| start..start + size)
    };
    a.space != b.space
        || variable(a).zip(variable(b)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
}

fn split_sum(function: &Function, sum: Value) -> Option<(Value, u64)> {
    let inst = &function[sum];
    (inst.op == Op::Binary(Binary::Add)).then_some(())?;
    Some((inst.args[0], function.constant(inst.args[1])?))
}
