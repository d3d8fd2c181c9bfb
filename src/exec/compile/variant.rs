//! The machine code of a kernel for some states of its image descriptors, and when to compile it.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::cache::{Disk, Key};
use super::machine_code::{MachineCode, SavedCode};
use super::passes::lower_images;
use super::{DEFAULT_LEVEL, Effort, background, check_room, describe, generate};
use crate::exec::tools::Symbols;
use crate::exec::{Codegen, CompileError, Timing};
use crate::host::fork::NoFork;
use crate::host::moment::Moment;
use crate::image::lower::States;
use crate::ir::{Function, Op};
use crate::llvm_wrap;
use crate::spirv_parse::{EntryPoint, Module};

/// Work is hot once it has taken about an eighth of the time that compiling it would.
const HOT_TIME: Duration = Duration::from_micros(500);
const HOT_TIME_PER_INSTRUCTION: Duration = Duration::from_micros(12);
const HOT_TIME_PER_IMAGE_SITE: Duration = Duration::from_millis(4);
const MAX_HOT_TIME: Duration = Duration::from_millis(25);
/// Hot work that keeps a core busy for this much longer waits for its machine code. It would only
/// take cores from the compiler, to do slowly what is about to be fast.
const HEAVY_TIME: Duration = Duration::from_millis(50);
/// Hot work asks the background again this often. It may have lacked memory or a thread, or have
/// ended with the last device.
const REQUEST_INTERVAL: Duration = Duration::from_millis(100);
/// After an attempt that lacked memory, work goes on for this many times as long before the next.
const PAUSE_FACTOR: u32 = 16;

/// All that compiling takes.
pub struct KernelSource {
    /// Optimised. It may have image operations.
    pub function: Arc<Function>,
    pub name: String,
    pub codegen: Codegen,
    /// The vector width, if not whatever is fastest.
    pub lanes: Option<u32>,
    /// Present if a tool wants to know the code.
    pub(super) symbols: Option<Arc<Symbols>>,
    /// Stands for all the above. Pipelines that differ can have a kernel in common.
    key: OnceLock<Key>,
    has_machine_code: AtomicBool,
}

pub struct Variant {
    source: Arc<KernelSource>,
    /// Of the image operations that are inlined.
    states: Vec<Option<States>>,
    /// A shortage of memory may pass, so it is never here.
    code: OnceLock<Result<MachineCode, CompileError>>,
    /// Held under a `NoFork` by the thread that compiles it.
    compiling: Mutex<()>,
    next_request: Moment,
    next_attempt: Moment,
    /// The nanoseconds of CPU time that its work has taken in slower code.
    heat: AtomicU64,
    hot_time: Duration,
    hot_since: OnceLock<Instant>,
}

impl KernelSource {
    pub fn new(
        function: impl Into<Arc<Function>>,
        name: String,
        codegen: Codegen,
        lanes: Option<u32>,
    ) -> Self {
        let symbols = Symbols::of_routine(&name, codegen.tools).map(Arc::new);
        let (key, has_machine_code) = (OnceLock::new(), AtomicBool::new(false));
        Self { function: function.into(), name, codegen, lanes, symbols, key, has_machine_code }
    }

    /// The positions in `function` are those of `module`.
    pub fn of_shader(
        function: Function,
        module: &Module,
        entry: &EntryPoint,
        codegen: Codegen,
    ) -> Self {
        let symbols = Symbols::of_shader(&function, module, entry, codegen.tools).map(Arc::new);
        Self { symbols, ..Self::new(function, describe(module, entry), codegen, None) }
    }

    /// Whether any variant has been compiled.
    pub fn has_machine_code(&self) -> bool {
        self.has_machine_code.load(Relaxed)
    }
}

impl Variant {
    /// It has machine code at once if the disk cache does.
    pub fn new(source: Arc<KernelSource>, states: Vec<Option<States>>) -> Arc<Self> {
        Self::with_code(source, states, None)
    }

    /// The same, but `saved` comes before the disk cache.
    pub fn with_code(
        source: Arc<KernelSource>,
        states: Vec<Option<States>>,
        saved: Option<&SavedCode>,
    ) -> Arc<Self> {
        let instructions = source.function.instructions.len() as u32;
        let sites = states.iter().flatten().count() as u32;
        let hot_time =
            HOT_TIME + HOT_TIME_PER_INSTRUCTION * instructions + HOT_TIME_PER_IMAGE_SITE * sites;
        let variant = Self {
            source,
            states,
            code: OnceLock::new(),
            compiling: Mutex::default(),
            next_request: Moment::now(),
            next_attempt: Moment::now(),
            heat: AtomicU64::new(0),
            hot_time: hot_time.min(MAX_HOT_TIME),
            hot_since: OnceLock::new(),
        };
        if variant.source.codegen.timing != Timing::Never {
            let given = saved.and_then(|saved| MachineCode::restore(saved).ok());
            if let Some(code) = given.or_else(|| variant.load()) {
                variant.code.get_or_init(|| Ok(code));
                variant.source.has_machine_code.store(true, Relaxed);
            }
        }
        Arc::new(variant)
    }

    /// Its states and its machine code, if it has that.
    pub fn save(&self) -> Option<(Vec<Option<States>>, SavedCode)> {
        Some((self.states.clone(), self.code()?.save()))
    }

    /// While there is none, slower code serves.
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
            *self.hot_since.get_or_init(Instant::now)
        });
        if self.next_request.has_come() {
            self.next_request.postpone(REQUEST_INTERVAL);
            let _no_fork = NoFork::enter();
            if self.compiling.try_lock().is_ok() {
                background::compile(self);
            }
        }
        if excess >= HEAVY_TIME && 2 * excess >= since.elapsed() {
            self.try_to_compile();
        }
    }

    /// As [`Self::compile`], for work that can do without. It heeds the pause after a shortage.
    pub fn try_to_compile(&self) {
        if self.code.get().is_none() && self.next_attempt.has_come() {
            let _ = self.compile();
        }
    }

    /// Compiles it, or waits for the thread that does. The thread must be in a `FloatState`.
    pub fn compile(&self) -> Result<&MachineCode, CompileError> {
        let outcome = self.code.get().map_or_else(|| self.attempt(), Ok)?;
        outcome.as_ref().map_err(Clone::clone)
    }

    /// Fails with a shortage of memory. Any other outcome is final.
    fn attempt(&self) -> Result<&Result<MachineCode, CompileError>, CompileError> {
        let _no_fork = NoFork::enter();
        let _alone = self.compiling.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(outcome) = self.code.get() {
            return Ok(outcome);
        }
        let start = Instant::now();
        let panicked = |_| Err(CompileError::Ir("the code generator failed".into()));
        match panic::catch_unwind(AssertUnwindSafe(|| self.generate())).unwrap_or_else(panicked) {
            Err(error) if error.is_out_of_memory() => {
                self.next_attempt.postpone(PAUSE_FACTOR * start.elapsed());
                Err(error)
            }
            outcome => {
                outcome.as_ref().err().inspect(|error| say_once_if_denied(error));
                Ok(self.code.get_or_init(|| outcome))
            }
        }
    }

    fn generate(&self) -> Result<MachineCode, CompileError> {
        let KernelSource { function, name, codegen, lanes, symbols, .. } = &*self.source;
        // Another pipeline or process may have compiled it since it was made.
        let code = self.load().map_or_else(
            || {
                llvm_wrap::check_not_denied()?;
                check_room(function)?;
                let has_images = function.iter().any(|(_, inst)| matches!(inst.op, Op::Image(_)));
                let lowered = has_images.then(|| lower_images(function, &self.states));
                let function = lowered.as_ref().unwrap_or(function);
                let (cpu, symbols) = (codegen.cpu, symbols.as_ref());
                generate(DEFAULT_LEVEL, function, name, cpu, *lanes, symbols, Effort::ALONE)
                    .inspect(|code| self.store(code))
            },
            Ok,
        )?;
        self.source.has_machine_code.store(true, Relaxed);
        Ok(code)
    }

    fn load(&self) -> Option<MachineCode> {
        let (disk, key) = self.place_on_disk()?;
        MachineCode::restore(&disk.load(&key)?).ok()
    }

    fn store(&self, code: &MachineCode) {
        if let Some((disk, key)) = self.place_on_disk() {
            disk.store(&key, &code.save());
        }
    }

    fn place_on_disk(&self) -> Option<(&Disk, Key)> {
        let KernelSource { function, codegen, lanes, key, .. } = &*self.source;
        let disk = codegen.disk?;
        let key = key.get_or_init(|| codegen.cpu.key().with_saved(&("kernel", function, lanes)));
        Some((disk, key.with(&self.states)))
    }
}

/// Otherwise the user would see only that everything is slow.
fn say_once_if_denied(error: &CompileError) {
    static HAS_SAID: AtomicBool = AtomicBool::new(false);
    if error.is_denied() && !HAS_SAID.swap(true, Relaxed) {
        let line =
            format!("softlane: {error}; shaders are interpreted, tens of times more slowly\n");
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
