//! A shader that can run, in the best form that there is so far.
//!
//! It starts as IR for the interpreter. Work that proves hot is compiled in the background, with
//! the code for the states of its image descriptors inlined, and takes over between workgroups.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::background;
use super::machine_code::{MachineCode, SavedCode};
use super::passes::lower_images;
use super::variant::{KernelSource, Variant};
use crate::abi::{CallFrame, Callee, Resources};
use crate::check;
use crate::exec::image::{may_reach, serve_call, site_states};
use crate::exec::interpreter::{Interpreter, Pause};
use crate::exec::{Codegen, CompileError, Timing};
use crate::host::fork::NoFork;
use crate::host::room::OutOfMemory;
use crate::host::stopwatch::Stopwatch;
use crate::image::lower::{self, Site, States};
use crate::ir::{Function, Op};

/// States past this many stay in general code.
const MAX_VARIANTS: usize = 64;
/// Sites past this many stay calls, since compile time follows the size of the code.
const MAX_INLINED_SITES: usize = 256;
/// The invocations that one instruction of machine code is reckoned to serve.
const USUAL_LANES: u32 = 16;

/// All of a [`Kernel`](super::kind::Kernel) that does not depend on its kind.
pub struct AnyKernel {
    source: Arc<KernelSource>,
    /// If there is none, the general variant has its machine code. That of a modest function is made
    /// when it is first needed, since many pipelines never run.
    interpreter: OnceLock<Option<Interpreter>>,
    /// It serves any descriptors, by calling routines.
    general: Arc<Variant>,
    sites: Vec<Site>,
    by_states: Mutex<FxHashMap<Vec<Option<States>>, Arc<Variant>>>,
    /// Why a call was not served. None is after that.
    failure: OnceLock<CompileError>,
    scratch_bytes: usize,
    cost: Option<u32>,
}

/// What a cache keeps of a [`AnyKernel`].
#[derive(Serialize, Deserialize)]
pub struct SavedKernel {
    function: Arc<Function>,
    name: String,
    lanes: Option<u32>,
    /// Those that have machine code, by their states. The general one has no states.
    variants: Vec<(Vec<Option<States>>, SavedCode)>,
}

/// Which variant of a kernel suits some descriptors.
#[derive(Default)]
pub enum Choice {
    #[default]
    General,
    Specialized(Arc<Variant>),
    /// The general one, for work that is about to be inlined elsewhere and so must not make it hot.
    Passing,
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
    pub(super) fn restore(saved: &SavedKernel, codegen: Codegen) -> Result<Self, CompileError> {
        let SavedKernel { function, name, lanes, variants } = saved;
        Self::with_code(
            KernelSource::new(function.clone(), name.clone(), codegen, *lanes),
            variants,
        )
    }

    fn with_code(
        source: KernelSource,
        saved: &[(Vec<Option<States>>, SavedCode)],
    ) -> Result<Self, CompileError> {
        let source = Arc::new(source);
        let restore = |(states, code): &(Vec<_>, _)| {
            (states.clone(), Variant::with_code(source.clone(), states.clone(), Some(code)))
        };
        let mut by_states: FxHashMap<_, _> = saved.iter().map(restore).collect();
        let general = by_states.remove(&[][..]);
        let general = general.unwrap_or_else(|| Variant::new(source.clone(), Vec::new()));
        let KernelSource { function, codegen, .. } = &*source;
        let sites = lower::sites(function);
        let interpret = || new_interpreter(&source, &sites);
        let mut interpreter = match codegen.timing {
            _ if general.code().is_some() => OnceLock::from(None),
            Timing::Eager => None.into(),
            Timing::Hot if !Interpreter::can_undo(function) => None.into(),
            _ if Interpreter::is_modest(function) => OnceLock::new(),
            _ => interpret().into(),
        };
        let has_none = |interpreter: &OnceLock<_>| matches!(interpreter.get(), Some(None));
        if has_none(&interpreter)
            && let Err(error) = general.compile()
        {
            // Where no machine code can come, nothing will have to be undone.
            interpreter = Some(error.is_denied().then(interpret).flatten().ok_or(error)?).into();
        }
        let scratch_bytes =
            general.code().filter(|_| has_none(&interpreter)).map_or(0, MachineCode::scratch_bytes);
        if !has_none(&interpreter) && sites.is_empty() && codegen.timing == Timing::Hot {
            background::compile_if_idle(&general);
        }
        let (cost, by_states, failure) = (cost(function), Mutex::new(by_states), OnceLock::new());
        Ok(Self { source, interpreter, general, sites, by_states, failure, scratch_bytes, cost })
    }

    fn interpreter(&self) -> Option<&Interpreter> {
        let make = || {
            let _no_fork = NoFork::enter();
            self.interpreter.get_or_init(|| new_interpreter(&self.source, &self.sites))
        };
        self.interpreter.get().unwrap_or_else(make).as_ref()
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
        let by_states = self.by_states.lock().unwrap();
        let variants =
            by_states.values().chain([&self.general]).filter_map(|variant| variant.save());
        SavedKernel { variants: variants.collect(), ..self.save_ir() }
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
        let inlined = self.sites.iter().take(MAX_INLINED_SITES);
        // SAFETY: the sets are alive.
        let states: Vec<_> = inlined.map(|site| unsafe { site_states(site, resources) }).collect();
        if states.iter().all(Option::is_none) {
            return Choice::General;
        }
        let mut by_states = self.by_states.lock().unwrap();
        if by_states.len() < MAX_VARIANTS && !by_states.contains_key(&states) {
            by_states.insert(states.clone(), Variant::new(self.source.clone(), states.clone()));
        }
        by_states.get(&states).cloned().map_or(Choice::General, Choice::Specialized)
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
        self.sites.iter().any(|site| unsafe { may_reach(site, resources, &is_watched) })
    }

    #[cfg(test)]
    pub(in crate::exec) fn has_machine_code(&self) -> bool {
        self.source.has_machine_code()
    }

    /// What the `Resources` of a run must hold. It is good as long as the kernel stays where it is.
    pub fn callee(&self) -> Callee {
        Callee { function: Some(call), data: std::ptr::from_ref(self).expose_provenance() }
    }

    /// What each thread must have before work is accepted. Better code may ask for more.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// What each thread may allocate to run it, until it has machine code.
    pub fn heap_bytes(&self) -> u64 {
        let interpreter = self.general.code().is_none().then(|| self.interpreter()).flatten();
        interpreter.map_or(0, Interpreter::heap_bytes)
    }

    /// Invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.source.function.invocations / (1 + self.source.function.extra_groups)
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
        let variant =
            if let Choice::Specialized(variant) = choice { variant } else { &self.general };
        match variant.code().and_then(|code| Some((code, scratch(code.scratch_bytes()).ok()?))) {
            // SAFETY: the code is of this function, and `scratch` has the size that it asked for.
            Some((code, scratch)) => unsafe { code.run(given, scratch, row) },
            None => {
                let counts = !matches!(choice, Choice::Passing);
                // SAFETY: the variant is the chosen one, or the general one, which suits any descriptors.
                unsafe { self.run_cold(variant, counts, given, &scratch, row) }?
            }
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Runs a row whose variant is not ready, and tells the variant how long that takes if it `counts`.
    ///
    /// # Safety
    /// `given` leads to the context and the arguments that the function was built for, and the memory
    /// that those lead to is alive and has room for this row. The thread is in a `FloatState`.
    /// The variant is this kernel's, for those descriptors. `scratch` gives as many bytes as it is asked
    /// for, 64-byte aligned and with no other user.
    unsafe fn run_cold(
        &self,
        variant: &Arc<Variant>,
        counts: bool,
        given: Addresses,
        scratch: &dyn Fn(usize) -> Result<*mut u8, OutOfMemory>,
        mut row: Workgroups,
    ) -> Result<(), CompileError> {
        let timing = self.source.codegen.timing;
        if timing == Timing::Eager {
            variant.try_to_compile();
        }
        let ready = || {
            let mut codes = [variant, &self.general].into_iter().filter_map(|it| it.code());
            codes.find_map(|code| Some((code, scratch(code.scratch_bytes()).ok()?)))
        };
        let mut stopwatch = (counts && timing == Timing::Hot).then(Stopwatch::start);
        while !row.x.is_empty() {
            let code = ready();
            match (code, code.is_none().then(|| self.interpreter()).flatten()) {
                (Some((code, scratch)), _) => {
                    // SAFETY: the code is of this function, and `scratch` has the size that it asked for.
                    unsafe { code.run(given, scratch, row) };
                    break;
                }
                (None, Some(interpreter)) => {
                    let goes_on = |pause| {
                        stopwatch.as_mut().and_then(Stopwatch::lap).inspect(|&it| variant.warm(it));
                        if pause == Pause::LastChance && timing == Timing::Hot {
                            variant.try_to_compile();
                        }
                        timing == Timing::Never || ready().is_none()
                    };
                    // SAFETY: the interpreter was made from the function that `given` is for.
                    row.x.start =
                        unsafe { interpreter.run(given, row.x.clone(), [row.y, row.z], goes_on) }?;
                }
                (None, None) if self.general.code().is_none() => _ = self.general.compile()?,
                (None, None) => return Err(OutOfMemory(self.scratch_bytes as u64).into()),
            }
        }
        stopwatch.as_mut().map(Stopwatch::last_lap).inspect(|&time| variant.warm(time));
        Ok(())
    }
}

fn new_interpreter(source: &KernelSource, sites: &[Site]) -> Option<Interpreter> {
    let lowered = (!sites.is_empty()).then(|| lower_images(&source.function, &[]));
    Interpreter::new(lowered.as_ref().unwrap_or(&source.function), source.codegen.cpu.has_fma())
}

fn cost(function: &Function) -> Option<u32> {
    let per_subgroup = function.iter().try_fold(0u32, |sum, (_, inst)| match inst.op {
        Op::Loop | Op::Invoke(_) => None,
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
unsafe extern "C" fn call(resources: *const Resources, frame: *mut CallFrame, active: u64) {
    // SAFETY: both pointers come from a running kernel.
    if unsafe { check::serve_call(resources, frame, active) } {
        return;
    }
    // SAFETY: the callee's data is the kernel, which outlives its run, and some lane is active.
    let (resources, kernel, number) = unsafe {
        let kernel = &*std::ptr::with_exposed_provenance::<AnyKernel>((*resources).callee.data);
        (&*resources, kernel, (*frame).words[0][active.trailing_zeros() as usize])
    };
    let AnyKernel { source, sites, failure, .. } = kernel;
    // Routines are worth compiling only for machine code.
    let choice = if source.has_machine_code() { Choice::General } else { Choice::Passing };
    let op = || sites[number as usize].op;
    // SAFETY: the frame holds this call, and the descriptors that its active lanes use are alive.
    let serve = || unsafe { serve_call(source.codegen, op(), &choice, resources, frame, active) };
    let panicked = |_| Err(CompileError::Ir("an image routine could not be built".into()));
    if failure.get().is_none() {
        match panic::catch_unwind(AssertUnwindSafe(serve)).unwrap_or_else(panicked) {
            Ok(()) => return,
            Err(error) => _ = failure.set(error),
        }
    }
    // SAFETY: the frame is this thread's own.
    unsafe { (*frame).results = [[0; _]; _] };
}
