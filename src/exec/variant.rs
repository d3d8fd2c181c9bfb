//! The machine code of a kernel for some states of its image descriptors, and when to compile it.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::compile::generate;
use super::passes::lower_images;
use super::{Codegen, CompileError, Row, background};
use crate::fork::NoFork;
use crate::image::lower::States;
use crate::ir::{Function, Op};
use crate::llvm_wrap::Code;

/// Work is hot once it has taken about an eighth of the time that compiling it would.
const HOT_TIME: Duration = Duration::from_micros(500);
const HOT_TIME_PER_INSTRUCTION: Duration = Duration::from_micros(12);
const HOT_TIME_PER_IMAGE_SITE: Duration = Duration::from_millis(4);
const MAX_HOT_TIME: Duration = Duration::from_millis(25);
/// Hot work that keeps a core busy for this much longer waits for its machine code. It would only
/// take cores from the compiler, to do slowly what is about to be fast.
const HEAVY_TIME: Duration = Duration::from_millis(50);

/// All that compiling takes.
pub struct Source {
    /// Optimised. It may have image operations.
    pub function: Function,
    pub name: String,
    pub codegen: Codegen,
    /// The vector width, if not whatever is fastest.
    pub lanes: Option<u32>,
    has_machine_code: AtomicBool,
}

pub struct Variant {
    source: Arc<Source>,
    /// Of the image operations that are inlined.
    states: Vec<Option<States>>,
    code: OnceLock<Result<MachineCode, CompileError>>,
    /// The nanoseconds that its work has taken in slower code.
    heat: AtomicU64,
    hot_time: Duration,
    hot_since: OnceLock<Instant>,
}

pub struct MachineCode {
    code: Code,
    scratch_bytes: usize,
}

impl Source {
    pub fn new(function: Function, name: String, codegen: Codegen, lanes: Option<u32>) -> Self {
        Self { function, name, codegen, lanes, has_machine_code: AtomicBool::new(false) }
    }

    /// Whether any variant has been compiled.
    pub fn has_machine_code(&self) -> bool {
        self.has_machine_code.load(Relaxed)
    }
}

impl Variant {
    pub fn new(source: Arc<Source>, states: Vec<Option<States>>) -> Arc<Self> {
        let instructions = source.function.instructions.len() as u32;
        let sites = states.iter().flatten().count() as u32;
        let hot_time =
            HOT_TIME + HOT_TIME_PER_INSTRUCTION * instructions + HOT_TIME_PER_IMAGE_SITE * sites;
        Arc::new(Self {
            source,
            states,
            code: OnceLock::new(),
            heat: AtomicU64::new(0),
            hot_time: hot_time.min(MAX_HOT_TIME),
            hot_since: OnceLock::new(),
        })
    }

    /// If it could not be compiled, slower code serves for good.
    pub fn code(&self) -> Option<&MachineCode> {
        self.code.get()?.as_ref().ok()
    }

    pub fn has_run(&self) -> bool {
        self.heat.load(Relaxed) > 0
    }

    /// Notes time spent in slower code. This starts the compiler for hot work, and waits for it
    /// for heavy work.
    pub fn warm(self: &Arc<Self>, time: Duration) {
        let nanoseconds = time.as_nanos() as u64;
        let heat = Duration::from_nanos(self.heat.fetch_add(nanoseconds, Relaxed) + nanoseconds);
        let Some(excess) = heat.checked_sub(self.hot_time).filter(|_| self.code.get().is_none())
        else {
            return;
        };
        let since = self.hot_since.get().copied().unwrap_or_else(|| {
            let _no_fork = NoFork::enter();
            *self.hot_since.get_or_init(|| {
                background::compile(self);
                Instant::now()
            })
        });
        if excess >= HEAVY_TIME && 2 * excess >= since.elapsed() {
            self.compile();
        }
    }

    /// Compiles it, or waits for the thread that does. The thread must be in a `FloatState`.
    pub fn compile(&self) -> &Result<MachineCode, CompileError> {
        self.code.get().unwrap_or_else(|| {
            let _no_fork = NoFork::enter();
            self.code.get_or_init(|| {
                let panicked = |_| Err(CompileError::Ir("the code generator failed".into()));
                panic::catch_unwind(AssertUnwindSafe(|| self.generate())).unwrap_or_else(panicked)
            })
        })
    }

    fn generate(&self) -> Result<MachineCode, CompileError> {
        let Source { function, name, codegen, lanes, has_machine_code } = &*self.source;
        let has_images = function.iter().any(|(_, inst)| matches!(inst.op, Op::Image(_)));
        let lowered = has_images.then(|| lower_images(function, &self.states));
        let code = generate(lowered.as_ref().unwrap_or(function), name, codegen.cpu, *lanes)?;
        has_machine_code.store(true, Relaxed);
        Ok(code)
    }
}

impl MachineCode {
    pub(super) fn new(code: Code, scratch_bytes: u64) -> Self {
        Self { code, scratch_bytes: scratch_bytes as usize }
    }

    /// What each thread that runs it needs for itself.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// # Safety
    /// As for `Kernel::run`, with [`Self::scratch_bytes`] at `scratch`.
    pub unsafe fn run(&self, context: *const u8, scratch: *mut u8, Row { x, y, z }: Row) {
        /// The signature that `translate::vector` gives it.
        type Entry = unsafe extern "C" fn(*const u8, *mut u8, u32, u32, u32, u32);
        // SAFETY: the code has this signature and lives as long as `self`. It checks every access
        // against the spans that the caller vouches for.
        unsafe {
            let entry = std::mem::transmute::<*const (), Entry>(self.code.entry());
            entry(context, scratch, x.start, x.end, y, z);
        }
    }
}
