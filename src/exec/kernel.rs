//! Compiled code that runs workgroups.

use std::ops::Range;

use super::CompileError;
use super::image::{Choice, Variants};
use crate::ir::resources::{Callee, Resources};
use crate::ir::{Function, Op};
use crate::llvm_wrap::Code;

/// The signature that `translate::vector` gives it.
type Entry = unsafe extern "C" fn(*const u8, *mut u8, u32, u32, u32, u32);

pub struct Kernel {
    code: Code,
    scratch_bytes: usize,
    invocations: u32,
    cost: Option<u32>,
    /// Present if it uses images.
    variants: Option<Box<Variants>>,
}

impl Kernel {
    pub(super) fn new(code: Code, function: &Function, lanes: u32, scratch_bytes: u64) -> Self {
        let per_subgroup = function.iter().try_fold(0u32, |sum, (_, inst)| match inst.op {
            Op::Loop => None,
            Op::Local(bytes) => sum.checked_add(bytes / 4),
            op => sum.checked_add(op.cost()),
        });
        let cost =
            per_subgroup.and_then(|cost| cost.checked_mul(function.invocations.div_ceil(lanes)));
        let groups = 1 + function.extra_groups;
        Self {
            code,
            scratch_bytes: scratch_bytes as usize,
            invocations: function.invocations / groups,
            cost: cost.map(|cost| cost.div_ceil(groups)),
            variants: None,
        }
    }

    pub(super) fn with_variants(self, variants: Variants) -> Self {
        Self { variants: Some(Box::new(variants)), ..self }
    }

    /// Finds the variant for these descriptors. Work of many `invocations` waits for it here.
    ///
    /// # Safety
    /// The sets in `resources` must be alive. The thread is in a `FloatState`.
    pub unsafe fn choose(&self, resources: &Resources, invocations: u64) -> Choice {
        // SAFETY: the caller's promise.
        let choose = |variants: &Variants| unsafe { variants.choose(resources, invocations) };
        self.variants.as_deref().map(choose).unwrap_or_default()
    }

    /// What the `Resources` of a run must hold. It is good as long as the kernel lives.
    pub fn callee(&self) -> Callee {
        self.variants.as_deref().map(Variants::callee).unwrap_or_default()
    }

    /// Hands `run` the best code there is for a choice of this kernel's, which may need more scratch
    /// memory than this. An error means that some image operations were not done.
    pub fn with_best_code(
        &self,
        choice: &Choice,
        run: impl FnOnce(&Self),
    ) -> Result<(), CompileError> {
        let Some(variants) = &self.variants else {
            run(self);
            return Ok(());
        };
        variants.run(choice, |variant| run(variant.unwrap_or(self)))
    }

    /// What each thread that runs it needs for itself.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// Invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.invocations
    }

    /// Roughly how many instructions a workgroup takes; `None` if it has loops.
    pub fn cost(&self) -> Option<u32> {
        self.cost
    }

    /// Runs a row of workgroups, in ascending order.
    ///
    /// # Safety
    /// `context` is what the function was built for, and the spans that it leads to are alive.
    /// `scratch` is 64-byte aligned, has [`Self::scratch_bytes`] and no other user. The thread is
    /// in a `FloatState`.
    pub unsafe fn run<C>(&self, context: &C, scratch: *mut u8, x: Range<u32>, y: u32, z: u32) {
        // SAFETY: the code has this signature and lives as long as `self`. It checks every access
        // against the spans that the caller vouches for.
        unsafe {
            let entry = std::mem::transmute::<*const (), Entry>(self.code.entry());
            entry(std::ptr::from_ref(context).cast(), scratch, x.start, x.end, y, z);
        }
    }
}
