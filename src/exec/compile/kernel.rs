//! A shader that can run, in the best form that there is so far.
//!
//! It starts as IR, and has a *variant* for each set of states that its image descriptors are found
//! in. `tiers` runs those that have no optimised code yet.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::background;
use super::census::Census;
use super::kind::Kernel;
use super::machine_code::SavedCode;
use super::reach::Reach;
use super::variant::{KernelSource, Variant};
use super::watchdog::Run;
use crate::abi::{CallFrame, Callee, QUERY_CALL, Resources};
use crate::check::ShaderId;
use crate::exec::image::{SeenStates, inlining, may_reach, serve_call};
use crate::exec::interpreter::Interpreter;
use crate::exec::journal::JOURNAL_BYTES;
use crate::exec::quick::QuickCode;
use crate::exec::schedule::Pace;
use crate::exec::{Codegen, CompileError, Timing};
use crate::host::fork::NoFork;
use crate::host::room::OutOfMemory;
use crate::host::stopwatch;
use crate::image::lower::{self, Inlining, Site};
use crate::ir::{Function, Op};
use crate::profile::{self, KernelTag, Part};
use crate::{acceleration, check};

/// States past this many make do with the code that there is.
const MAX_VARIANTS: usize = 64;
/// Past this many inlined operations, the others stay calls, since compile time follows the size of the code.
const MAX_INLINED_SITES: usize = 256;
/// The invocations that one instruction of machine code is reckoned to serve.
const USUAL_LANES: u32 = 16;
/// About the most memory that a workgroup of a modest function takes.
const MODEST_BYTES: u64 = 4 << 20;

/// All of a [`Kernel`] that does not depend on its kind.
pub struct AnyKernel {
    pub(super) source: Arc<KernelSource>,
    interpreter: OnceLock<Option<Interpreter>>,
    /// It serves any descriptors, by calling routines.
    pub(super) general: Arc<Variant>,
    pub(super) sites: Vec<(Site, SeenStates)>,
    pub(super) census: Census,
    /// They are filled in order, and never emptied, so many threads choose without a lock.
    specialized: Box<[OnceLock<Arc<Variant>>]>,
    reach: OnceLock<Reach>,
    /// See [`Kernel::without_doubts`].
    pub(super) trusting: OnceLock<Option<Kernel>>,
    /// Why a call was not served. None is after that.
    failure: OnceLock<CompileError>,
    scratch_bytes: usize,
    cost: Option<u32>,
    /// That of its dispatches, if it has no `cost`.
    pub(in crate::exec) pace: Pace,
    has_run: AtomicBool,
    /// If pipelines share it, that of the first.
    shader: OnceLock<Arc<ShaderId>>,
    /// Whether the watchdog has spoken of it.
    pub(super) is_known_slow: AtomicBool,
}

/// What a cache keeps of a [`AnyKernel`].
#[derive(Serialize, Deserialize)]
pub struct SavedKernel {
    function: Arc<Function>,
    name: String,
    lanes: Option<u32>,
    /// Those that have machine code, by their states. The general one has no states.
    variants: Vec<(Vec<Inlining>, SavedCode)>,
}

/// Which variant of a kernel suits some descriptors.
#[derive(Clone, Copy, Default)]
pub enum Choice {
    #[default]
    General,
    Specialized(u8),
}

/// Consecutive workgroups along x.
#[derive(Clone)]
pub struct Workgroups {
    pub x: Range<u32>,
    pub y: u32,
    pub z: u32,
}

impl From<Range<u32>> for Workgroups {
    fn from(x: Range<u32>) -> Self {
        Self { x, y: 0, z: 0 }
    }
}

/// The addresses that a run of a kernel is given, whatever its kind.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub context: *const u8,
    pub arguments: *const u8,
}

impl SavedKernel {
    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn has_code(&self) -> bool {
        !self.variants.is_empty()
    }
}

impl AnyKernel {
    /// The thread must be in a `FloatState`.
    pub(super) fn new(source: KernelSource) -> Result<Self, CompileError> {
        Self::with_code(source, &[])
    }

    /// The thread must be in a `FloatState`.
    pub(super) fn restore(
        saved: &SavedKernel,
        codegen: Codegen,
        is_minor: bool,
    ) -> Result<Self, CompileError> {
        let SavedKernel { function, name, lanes, variants } = saved;
        let mut source = KernelSource::new(function.clone(), name.clone(), codegen, *lanes);
        source.is_minor = is_minor;
        Self::with_code(source, variants)
    }

    fn with_code(
        source: KernelSource,
        saved: &[(Vec<Inlining>, SavedCode)],
    ) -> Result<Self, CompileError> {
        let source = Arc::new(source);
        let restore = |(states, code): &(Vec<_>, _)| {
            (states.clone(), Variant::with_code(source.clone(), states.clone(), Some(code)))
        };
        let mut by_states: FxHashMap<_, _> = saved.iter().map(restore).collect();
        let general = by_states.remove(&[][..]);
        let general = general.unwrap_or_else(|| Variant::new(source.clone(), Vec::new()));
        let sites = lower::sites(&source.function);
        let mut restored = by_states.into_values().map(OnceLock::from);
        let room = if sites.is_empty() { 0 } else { MAX_VARIANTS };
        let mut kernel = Self {
            sites: sites.into_iter().map(|site| (site, SeenStates::default())).collect(),
            cost: cost(&source.function),
            source,
            interpreter: OnceLock::new(),
            general,
            specialized: (0..room).map(|_| restored.next().unwrap_or_default()).collect(),
            reach: OnceLock::new(),
            trusting: OnceLock::new(),
            census: Census::default(),
            failure: OnceLock::new(),
            scratch_bytes: 0,
            pace: Pace::default(),
            has_run: false.into(),
            shader: OnceLock::new(),
            is_known_slow: false.into(),
        };
        kernel.scratch_bytes = kernel.make_sure_of_a_tier()?;
        Ok(kernel)
    }

    /// Returns the scratch memory that the tier needs. Many pipelines never run, so a modest function
    /// gets no code yet.
    fn make_sure_of_a_tier(&self) -> Result<usize, CompileError> {
        let KernelSource { function, codegen, has_quick_tier, .. } = &*self.source;
        let needs_code = match codegen.timing {
            Timing::Eager => true,
            // The interpreter is too slow for a workgroup that may run for long and cannot give way.
            Timing::Hot | Timing::Quick => !has_quick_tier && !Interpreter::can_undo(function),
            Timing::Never => false,
        };
        if !needs_code && self.general.code().is_none() {
            let first_tier = (is_modest(function).then_some(0))
                .or_else(|| self.general.quick_code().map(QuickCode::scratch_bytes))
                .or_else(|| self.interpreter().map(|_| 0));
            if let Some(scratch_bytes) = first_tier {
                return Ok(scratch_bytes);
            }
        }
        match self.general.compile() {
            Err(error) if error.is_denied() && self.interpreter().is_some() => Ok(0),
            code => Ok(code?.scratch_bytes()),
        }
    }

    pub(super) fn interpreter(&self) -> Option<&Interpreter> {
        let make = || {
            let _no_fork = NoFork::enter();
            let has_fma = self.source.codegen.cpu.has_fma();
            self.interpreter.get_or_init(|| Interpreter::new(&self.general.lowered(), has_fma))
        };
        self.interpreter.get().unwrap_or_else(make).as_ref()
    }

    /// Says how many workgroups of each kernel a submission has, so that all whose work pays for
    /// optimised code are queued at once.
    pub fn announce<'a>(work: impl Iterator<Item = (&'a Self, u64)>) {
        let mut totals = FxHashMap::<*const Self, (&Self, u64)>::default();
        for (kernel, workgroups) in work.filter(|(kernel, _)| kernel.general.code().is_none()) {
            let (_, total) = totals.entry(kernel).or_insert((kernel, 0));
            *total = total.saturating_add(workgroups);
        }
        totals.values().for_each(|(kernel, total)| kernel.source.expect(*total));
        // One with images learns only from its descriptors which variant it needs.
        let plain = totals.values().filter(|(kernel, _)| kernel.sites.is_empty());
        let due: Vec<_> =
            plain.map(|(kernel, _)| &kernel.general).filter(|it| it.becomes_due()).collect();
        if !due.is_empty() {
            background::compile(&due);
        }
    }

    /// Says that a command is about to run so many workgroups.
    pub fn expect(&self, workgroups: u64) {
        if !self.has_run() {
            self.has_run.store(true, Relaxed);
        }
        self.source.expect_at_least(workgroups);
    }

    pub fn has_run(&self) -> bool {
        self.has_run.load(Relaxed)
    }

    /// Its IR alone. The disk cache keeps machine code apart, as it comes later.
    pub fn save_ir(&self) -> SavedKernel {
        let KernelSource { function, name, lanes, .. } = &*self.source;
        SavedKernel {
            function: function.clone(),
            name: name.clone(),
            lanes: *lanes,
            variants: Vec::new(),
        }
    }

    /// With the variants that have machine code.
    pub fn save_with_code(&self) -> SavedKernel {
        let variants = self.specialized().chain([&self.general]).filter_map(|it| it.save());
        SavedKernel { variants: variants.collect(), ..self.save_ir() }
    }

    /// Its place in the profile.
    pub fn tag(&self) -> &KernelTag {
        &self.source.tag
    }

    pub fn shader(&self) -> Option<&Arc<ShaderId>> {
        self.shader.get()
    }

    pub fn set_shader(&self, shader: &Arc<ShaderId>) {
        self.shader.get_or_init(|| shader.clone());
    }

    /// Gives tools the name that the application has for it.
    pub fn set_name(&self, name: &str) {
        if let Some(symbols) = &self.source.symbols {
            symbols.set_object_name(name);
        }
    }

    /// # Safety
    /// The sets in `resources` must be alive.
    pub unsafe fn choose(&self, resources: &Resources) -> Choice {
        let (mut states, mut inlined) = (Vec::with_capacity(self.sites.len()), 0);
        for (site, seen) in &self.sites {
            // SAFETY: the sets are alive.
            let own = unsafe { inlining(site, seen, resources) };
            if inlined + own.states().len() > MAX_INLINED_SITES {
                break;
            }
            inlined += own.states().len();
            states.push(own);
        }
        if inlined == 0 {
            return Choice::General;
        }
        let new = || Variant::new(self.source.clone(), states.clone());
        let own = self.specialized.iter().position(|it| it.get_or_init(new).states() == states);
        let found = own.or_else(|| nearest(self.specialized(), &states));
        found.map_or(Choice::General, |at| Choice::Specialized(at as u8))
    }

    fn specialized(&self) -> impl Iterator<Item = &Arc<Variant>> {
        self.specialized.iter().map_while(OnceLock::get)
    }

    pub fn reach(&self) -> &Reach {
        let sites = self.sites.iter().map(|(site, _)| site);
        self.reach.get_or_init(|| Reach::of(&self.source.function, sites))
    }

    pub fn has_images(&self) -> bool {
        !self.sites.is_empty()
    }

    /// Whether it may use an image view that starts at an address which `is_watched`.
    ///
    /// # Safety
    /// The sets in `resources` must be alive.
    pub unsafe fn may_reach(
        &self,
        resources: &Resources,
        is_watched: impl Fn(u64) -> bool,
    ) -> bool {
        // SAFETY: the sets are alive.
        self.sites.iter().any(|(site, _)| unsafe { may_reach(site, resources, &is_watched) })
    }

    #[cfg(test)]
    pub(in crate::exec) fn has_machine_code(&self) -> bool {
        self.general.code().is_some()
    }

    #[cfg(test)]
    pub(in crate::exec) fn has_quick_code(&self) -> bool {
        self.general.has_quick_code()
    }

    #[cfg(test)]
    pub(in crate::exec) fn is_ordered(&self) -> bool {
        self.general.is_ordered()
    }

    /// What the `Resources` of a run must hold. It is good as long as the kernel stays where it is.
    pub fn callee(&self) -> Callee {
        Callee { function: Some(call), data: std::ptr::from_ref(self).expose_provenance() }
    }

    /// What each thread must have before work is accepted. Better code may ask for more.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// What each thread may allocate to run it, until it has optimised code.
    pub fn heap_bytes(&self) -> u64 {
        match self.general.code() {
            Some(_) => 0,
            None if self.source.has_quick_tier => {
                MODEST_BYTES + self.cost.map_or(JOURNAL_BYTES, |_| 0)
            }
            None => self.interpreter().map_or(0, Interpreter::heap_bytes),
        }
    }

    /// Invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        let Function { invocations, extra_invocations, .. } = *self.source.function;
        invocations * (1 + extra_invocations) / self.groups_per_run()
    }

    /// How many neighbours along x share its vectors, and take no longer than one alone would.
    pub fn groups_per_run(&self) -> u32 {
        1 + self.source.function.extra_groups
    }

    /// Roughly how many instructions a workgroup takes in machine code; `None` if it has loops.
    pub fn cost(&self) -> Option<u32> {
        self.cost
    }

    /// # Safety
    /// `given` leads to the context and the arguments that the function was built for, and the memory
    /// that those lead to is alive and has room for this row. The thread is in a `FloatState`.
    /// The choice is this kernel's, for those descriptors. `scratch` gives as many bytes as it is asked
    /// for, 64-byte aligned and with no other user.
    pub(super) unsafe fn run_untyped(
        &self,
        choice: &Choice,
        given: Addresses,
        scratch: impl Fn(usize) -> Result<*mut u8, OutOfMemory>,
        row: Workgroups,
    ) -> Result<(), CompileError> {
        let variant = match *choice {
            Choice::General => &self.general,
            Choice::Specialized(at) => {
                self.specialized[usize::from(at)].get().expect("it was chosen")
            }
        };
        if self.tag().wants_sample() {
            // SAFETY: the variant is the chosen one, and the rest is as the caller says.
            unsafe { self.sample_lines(variant, given, &row) };
        }
        let run =
            Run { kernel: self, variant, given, row: row.clone(), first_seen: Cell::new(None) };
        let _shown = self.cost.is_none().then(|| run.show());
        match variant.code().and_then(|code| Some((code, scratch(code.scratch_bytes()).ok()?))) {
            Some((code, scratch)) => {
                let _run = self.tag().run(Part::Optimized);
                // SAFETY: the code is of this function, and `scratch` has the size that it asked for.
                unsafe { code.run(given, scratch, row) }
            }
            // SAFETY: the variant is the chosen one, or the general one, which suits any descriptors.
            None => unsafe { self.run_cold(variant, given, &scratch, row) }?,
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// Of the variants that are right for these states, the one that inlines the most.
fn nearest<'a>(
    variants: impl Iterator<Item = &'a Arc<Variant>>,
    wanted: &[Inlining],
) -> Option<usize> {
    let serves = |own: &[Inlining]| {
        let wanted = wanted.iter().chain(std::iter::repeat(const { &Inlining::NONE }));
        own.iter().zip(wanted).all(|(own, wanted)| own.can_replace(wanted))
    };
    let inlined = |own: &[Inlining]| own.iter().map(|it| it.states().len()).sum::<usize>();
    let serving = variants.map(|it| it.states()).enumerate().filter(|(_, own)| serves(own));
    serving.max_by_key(|(_, own)| inlined(own)).map(|(at, _)| at)
}

/// Whether any tier can run it, in little memory.
fn is_modest(function: &Function) -> bool {
    let bytes = |op| match op {
        Op::Clock => MODEST_BYTES,
        Op::Local(bytes) => 16 * u64::from(bytes),
        _ => 4,
    };
    let each: u64 = function.iter().map(|(_, inst)| bytes(inst.op)).sum();
    each * u64::from(function.invocations.max(USUAL_LANES)) + u64::from(function.shared_bytes)
        <= MODEST_BYTES
}

fn cost(function: &Function) -> Option<u32> {
    let per_subgroup = function.iter().try_fold(0u32, |sum, (id, inst)| match inst.op {
        Op::Loop | Op::Invoke(_) => None,
        Op::Call if function.call_kind(id) == Some(QUERY_CALL) => None,
        Op::Local(bytes) => sum.checked_add(bytes / 4),
        op => sum.checked_add(op.cost()),
    })?;
    let lanes = function.subgroup_size.map_or(USUAL_LANES, |size| size.min(USUAL_LANES));
    let cost = per_subgroup.checked_mul(function.invocations.div_ceil(lanes))?;
    Some(cost.div_ceil(1 + function.extra_groups))
}

/// What general code calls. A failure leaves results of zero, and is reported after the run.
///
/// # Safety
/// Only a running kernel may call it, with its own context, which holds its [`AnyKernel::callee`]. `frame`
/// is this thread's, and has the call's words in the `active` lanes, of which there is at least one.
unsafe extern "C" fn call(resources: *const Resources, frame: *mut CallFrame, active: u64) -> bool {
    // SAFETY: both pointers come from a running kernel.
    if let Some(has_effect) = unsafe { check::serve_call(resources, frame, active) } {
        return has_effect;
    }
    // SAFETY: the callee's data is the kernel, which outlives its run, and some lane is active.
    let (resources, kernel, number) = unsafe {
        let kernel = &*std::ptr::with_exposed_provenance::<AnyKernel>((*resources).callee.data);
        (&*resources, kernel, (*frame).words[0][active.trailing_zeros() as usize])
    };
    if number == QUERY_CALL {
        let _scope = profile::enter(Part::Rays);
        // SAFETY: the frame is this thread's, and the structures that a shader reads are alive.
        let (addresses, frame) =
            unsafe { (acceleration::Addresses::new(resources.allocations), &mut *frame) };
        stopwatch::leave_out(|| acceleration::query::proceed(addresses, frame, active));
        return false;
    }
    let AnyKernel { source, sites, failure, .. } = kernel;
    let op = || sites[number as usize].0.op;
    let note = |states| {
        let (site, seen) = &sites[number as usize];
        seen.note(site, states);
    };
    // SAFETY: the frame holds this call, and the descriptors that its active lanes use are alive.
    let serve = || unsafe { serve_call(source.codegen, op(), resources, frame, active, note) };
    let panicked = |_| Err(CompileError::Ir("an image routine could not be built".into()));
    if failure.get().is_none() {
        match panic::catch_unwind(AssertUnwindSafe(serve)).unwrap_or_else(panicked) {
            Ok(()) => return op().action.has_effect(),
            Err(error) => _ = failure.set(error),
        }
    }
    // SAFETY: the frame is this thread's own.
    unsafe { (*frame).results = [[0; _]; _] };
    true
}
