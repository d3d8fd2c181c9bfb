//! General code first, specialised when hot.
//!
//! A shader that uses images is first compiled with calls in their place. Once work proves hot
//! with some states of its descriptors, it is compiled again with the code for those inlined.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::routines::{descriptor, image_state, sampler_state, serve_call};
use crate::exec::compile::generate;
use crate::exec::passes::lower_images;
use crate::exec::{CompileError, Cpu, Kernel, Region, Thread};
use crate::image::lower::{Site, States};
use crate::ir::Function;
use crate::ir::image::DescriptorArray;
use crate::ir::resources::{CallFrame, Callee, Resources};

/// After this long in general code, a variant is compiled in the background.
const HOT_TIME: Duration = Duration::from_millis(3);
/// Calling for this many lanes takes about as long as compiling, so such work waits for a variant.
const URGENT_OPERATIONS: u64 = 1 << 20;
/// States past this many stay in general code.
const MAX_VARIANTS: usize = 64;
/// Sites past this many stay calls, since compile time follows the size of the code.
const MAX_INLINED_SITES: usize = 256;
/// A longer array of descriptors is not searched for whether they are alike.
const MAX_SEARCHED_DESCRIPTORS: u32 = 256;

pub struct Variants {
    source: Arc<Source>,
    sites: Vec<Site>,
    by_states: Mutex<FxHashMap<Vec<Option<States>>, Variant>>,
    /// Why a call was not served. None is after that.
    failure: OnceLock<CompileError>,
}

/// All that compiling a variant takes.
struct Source {
    function: Function,
    name: String,
    cpu: Cpu,
    lanes: Option<u32>,
}

#[derive(Default)]
struct Variant {
    /// Holds `None` if it could not be compiled, which leaves the general code to serve.
    kernel: Arc<OnceLock<Option<Kernel>>>,
    time_in_general_code: Duration,
    compiler: Option<Thread>,
}

/// The variant for some descriptors, which may not be ready yet.
#[derive(Default)]
pub struct Choice {
    states: Vec<Option<States>>,
    kernel: Option<Arc<OnceLock<Option<Kernel>>>>,
}

impl Choice {
    pub fn kernel(&self) -> Option<&Kernel> {
        self.kernel.as_ref()?.get()?.as_ref()
    }
}

impl Variants {
    pub fn new(
        function: &Function,
        sites: Vec<Site>,
        name: &str,
        cpu: Cpu,
        lanes: Option<u32>,
    ) -> Self {
        let source = Source { function: function.clone(), name: name.into(), cpu, lanes };
        Self {
            source: Arc::new(source),
            sites,
            by_states: Mutex::default(),
            failure: OnceLock::new(),
        }
    }

    /// Work of many `invocations` waits here for its variant.
    ///
    /// # Safety
    /// The sets in `resources` must be alive.
    pub unsafe fn choose(&self, resources: &Resources, invocations: u64) -> Choice {
        let inlined = self.sites.iter().take(MAX_INLINED_SITES);
        // SAFETY: the caller's promise.
        let states: Vec<_> = inlined.map(|site| unsafe { site_states(site, resources) }).collect();
        let kernel = self.with_variant(&states, |variant| variant.kernel.clone());
        let operations = invocations.saturating_mul(states.iter().flatten().count() as u64);
        if let Some(slot) = kernel.as_ref().filter(|_| operations >= URGENT_OPERATIONS) {
            slot.get_or_init(|| self.source.compile(&states));
        }
        Choice { states, kernel }
    }

    pub fn callee(&self) -> Callee {
        Callee { function: Some(call), data: std::ptr::from_ref(self).expose_provenance() }
    }

    /// Calls `run` with the chosen variant if that is ready, and otherwise counts its time.
    pub fn run(
        &self,
        choice: &Choice,
        run: impl FnOnce(Option<&Kernel>),
    ) -> Result<(), CompileError> {
        let Choice { states, .. } = choice;
        let kernel = choice.kernel();
        let start = (kernel.is_none() && states.iter().any(Option::is_some)).then(Instant::now);
        run(kernel);
        if let Some(start) = start {
            self.with_variant(states, |variant| self.warm(variant, states, start.elapsed()));
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn with_variant<T>(
        &self,
        states: &[Option<States>],
        action: impl FnOnce(&mut Variant) -> T,
    ) -> Option<T> {
        let mut by_states = self.by_states.lock().unwrap();
        if by_states.len() < MAX_VARIANTS && !by_states.contains_key(states) {
            by_states.insert(states.to_vec(), Variant::default());
        }
        by_states.get_mut(states).map(action)
    }

    fn warm(&self, variant: &mut Variant, states: &[Option<States>], time: Duration) {
        variant.time_in_general_code += time;
        if variant.time_in_general_code >= HOT_TIME && variant.compiler.is_none() {
            let (source, slot, states) =
                (self.source.clone(), variant.kernel.clone(), states.to_vec());
            let compile = move || _ = slot.get_or_init(|| source.compile(&states));
            variant.compiler = Thread::spawn("softlane-jit", compile).ok();
        }
    }
}

impl Source {
    fn compile(&self, states: &[Option<States>]) -> Option<Kernel> {
        generate(&lower_images(&self.function, states), &self.name, self.cpu, self.lanes).ok()
    }
}

/// The states of a site, if all the descriptors that it may use agree on them.
///
/// # Safety
/// The sets in `resources` must be alive.
unsafe fn site_states(site: &Site, resources: &Resources) -> Option<States> {
    let states_in = |array: Option<DescriptorArray>, state: unsafe fn(Region) -> u32| {
        let array = array.filter(|array| array.count <= MAX_SEARCHED_DESCRIPTORS)?;
        // SAFETY: the caller's promise.
        let states =
            array.handles().map(move |handle| unsafe { state(descriptor(resources, handle)) });
        // A descriptor that is null or was never written is no obstacle: inlined code tests for it.
        let mut written = states.filter(|&state| state != 0);
        let first = written.next().unwrap_or(0);
        written.all(|state| state == first).then_some(first)
    };
    Some([
        states_in(site.candidates[0], image_state)?,
        states_in(site.candidates[1], sampler_state)?,
    ])
}

/// What generated code calls. A failure leaves results of zero, and is reported after the run.
///
/// # Safety
/// As for [`serve_call`], with the [`Callee`] that [`Variants::callee`] made.
unsafe extern "C" fn call(resources: *const Resources, frame: *mut CallFrame, active: u64) {
    // SAFETY: the caller's promise; the `Variants` outlive the run, and some lane is always active.
    let (resources, variants, number) = unsafe {
        let variants = &*std::ptr::with_exposed_provenance::<Variants>((*resources).callee.data);
        (&*resources, variants, (*frame).words[0][active.trailing_zeros() as usize])
    };
    let Variants { source, sites, failure, .. } = variants;
    // SAFETY: the caller's promise.
    let serve =
        || unsafe { serve_call(source.cpu, sites[number as usize].op, resources, frame, active) };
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
