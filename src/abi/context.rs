//! What a kernel is given: everything that is bound, and a way to call the driver.

use super::Span;

/// `maxBoundDescriptorSets`.
pub const MAX_SETS: usize = 8;
/// `maxPushConstantsSize`.
pub const MAX_PUSH_CONSTANT_BYTES: usize = 256;

/// Set in the first word of a call to checked mode's monitor, whose other bits number its site.
pub const MONITOR_CALL: u32 = 1 << 31;

/// What `Op::Call` calls, and a pointer that only that function uses.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Callee {
    /// Takes the context, the frame, and a bit for each active lane. Returns whether the call had
    /// an effect, and so must not be made again.
    pub function: Option<unsafe extern "C" fn(*const Resources, *mut CallFrame, u64) -> bool>,
    pub data: usize,
}

/// The operands and results of an `Op::Call`, each with a word for every lane.
#[repr(C)]
pub struct CallFrame {
    pub results: [CallRow; Self::MAX_RESULTS],
    pub words: [CallRow; Self::MAX_WORDS],
}

impl CallFrame {
    pub const MAX_WORDS: usize = 20;
    pub const MAX_RESULTS: usize = 8;
}

/// As long as the widest vector.
pub type CallRow = [u32; 64];

/// Everything bound at one bind point.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    /// The descriptor memory of each set.
    pub sets: [Span; MAX_SETS],
    /// For each set, its dynamic buffers as an array of [`Span`] with the offsets applied.
    pub dynamic: [Span; MAX_SETS],
    /// An array of [`Span`]. A buffer device address is `slot << 32 | offset`; slot 0 is empty.
    pub allocations: Span,
    /// Set for code that calls.
    pub callee: Callee,
    /// The address of a `check::Monitor`, for code that `check` has instrumented.
    pub monitor: u64,
    /// Bytes never pushed are zero.
    pub push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            sets: Default::default(),
            dynamic: Default::default(),
            allocations: Span::default(),
            callee: Callee::default(),
            monitor: 0,
            push_constants: [0; MAX_PUSH_CONSTANT_BYTES],
        }
    }
}

/// The context of a compute kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch {
    /// Comes first in the context of every stage.
    pub resources: Resources,
    /// `NumWorkgroups`.
    pub group_count: [u32; 3],
}

/// What a program has bound, without the part that it never uses. It becomes [`Resources`] as a command runs.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Bindings<'a> {
    /// For each set, its descriptor memory and its dynamic buffers.
    pub sets: &'a [[Span; 2]],
    pub push_constants: &'a [u8],
}

impl Bindings<'_> {
    #[inline]
    pub fn resources(self, allocations: Span) -> Resources {
        let mut resources = Resources { allocations, ..Resources::default() };
        self.write_to(&mut resources);
        resources
    }

    #[inline]
    pub fn write_to(self, resources: &mut Resources) {
        for (at, &[set, dynamic]) in self.sets.iter().enumerate() {
            (resources.sets[at], resources.dynamic[at]) = (set, dynamic);
        }
        resources.push_constants[..self.push_constants.len()].copy_from_slice(self.push_constants);
    }
}
