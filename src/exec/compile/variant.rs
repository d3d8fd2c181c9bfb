//! The quick code and the optimised code of a kernel, for some states of its image descriptors.

use std::borrow::Cow;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::cache::{Disk, Key};
use super::census::Census;
use super::machine_code::{MachineCode, SavedCode};
use super::passes::lower_images;
use super::policy::{Account, Outlook};
use super::{DEFAULT_LEVEL, Effort, background, check_room, describe, generate};
use crate::exec::interpreter::Interpreter;
use crate::exec::quick::QuickCode;
use crate::exec::tools::Symbols;
use crate::exec::{Codegen, CompileError, Timing};
use crate::host::fork::NoFork;
use crate::host::moment::Moment;
use crate::host::stopwatch::Lap;
use crate::image::lower::Inlining;
use crate::ir::{Function, Op};
use crate::llvm_wrap;
use crate::profile::{KernelTag, Part};
use crate::spirv_parse::{EntryPoint, Module};

/// Hot work asks the background again this often. It may have lacked memory or a thread, or have
/// ended with the last device.
const REQUEST_INTERVAL: Duration = Duration::from_millis(100);
/// After an attempt that lacked memory, work goes on for this many times as long before the next.
const PAUSE_FACTOR: u32 = 16;
/// Quick code for fewer is made too soon for the interpreter to gain anything.
const MIN_INTERPRETED_INSTRUCTIONS: usize = 500;
const SHORT_WAIT: Duration = Duration::from_millis(30);
/// A compilation has a piece for another thread with about each this much of its time.
const PRICE_PER_THREAD: Duration = Duration::from_millis(150);

/// All that compiling takes.
pub struct KernelSource {
    /// Optimised. It may have image operations.
    pub function: Arc<Function>,
    pub name: String,
    pub codegen: Codegen,
    /// The vector width, if not whatever is fastest.
    pub lanes: Option<u32>,
    /// Whether most of its work's time goes elsewhere, so that commands which repeat gain little by its code.
    pub(super) is_minor: bool,
    /// Present if a tool wants to know the code.
    pub(super) symbols: Option<Arc<Symbols>>,
    pub(super) tag: KernelTag,
    /// Stands for all the above. Pipelines that differ can have a kernel in common.
    key: OnceLock<Key>,
    pub(super) has_quick_tier: bool,
    /// Whether a little work may be interpreted although there is a quick tier.
    may_interpret: bool,
    /// The workgroups that are known to be coming.
    coming: AtomicU64,
}

pub struct Variant {
    source: Arc<KernelSource>,
    /// Of the image operations that are inlined.
    states: Vec<Inlining>,
    account: Account,
    /// `None` if it could not be made.
    quick: OnceLock<Option<QuickCode>>,
    /// A shortage of memory may pass, so it is never here.
    code: OnceLock<Result<MachineCode, CompileError>>,
    /// Held under a `NoFork` by the thread that compiles it.
    compiling: Mutex<()>,
    is_ordered: AtomicBool,
    next_request: Moment,
    next_attempt: Moment,
}

impl KernelSource {
    pub fn new(
        function: impl Into<Arc<Function>>,
        name: String,
        codegen: Codegen,
        lanes: Option<u32>,
    ) -> Self {
        let symbols = Symbols::of_routine(&name, codegen.tools).map(Arc::new);
        let has_quick_tier = matches!(codegen.timing, Timing::Hot | Timing::Quick)
            && QuickCode::is_possible_for(codegen.cpu);
        let function = function.into();
        let may_interpret = codegen.timing == Timing::Hot
            && function.instructions.len() >= MIN_INTERPRETED_INSTRUCTIONS
            && !has_images(&function)
            && Interpreter::can_undo(&function);
        let (key, coming) = (OnceLock::new(), AtomicU64::new(0));
        let tag = KernelTag::new(&name, || Census::price(&function));
        Self {
            function,
            name,
            codegen,
            lanes,
            is_minor: false,
            symbols,
            tag,
            key,
            has_quick_tier,
            may_interpret,
            coming,
        }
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

    /// Says how many workgroups are known to be coming.
    pub fn expect(&self, workgroups: u64) {
        self.coming.store(workgroups, Relaxed);
    }

    /// The same, unless more are known.
    pub fn expect_at_least(&self, workgroups: u64) {
        if self.coming.load(Relaxed) < workgroups {
            self.expect(workgroups);
        }
    }
}

impl Variant {
    /// It has optimised code at once if the disk cache does.
    pub fn new(source: Arc<KernelSource>, states: Vec<Inlining>) -> Arc<Self> {
        Self::with_code(source, states, None)
    }

    /// The same, but `saved` comes before the disk cache.
    pub fn with_code(
        source: Arc<KernelSource>,
        states: Vec<Inlining>,
        saved: Option<&SavedCode>,
    ) -> Arc<Self> {
        let variant = Self {
            account: Account::new(&source.function, source.is_minor, |site| {
                states.get(site).map_or(0, |it| it.states().len())
            }),
            source,
            states,
            quick: OnceLock::new(),
            code: OnceLock::new(),
            compiling: Mutex::default(),
            is_ordered: AtomicBool::new(false),
            next_request: Moment::now(),
            next_attempt: Moment::now(),
        };
        if matches!(variant.source.codegen.timing, Timing::Hot | Timing::Eager) {
            let given = saved.and_then(|saved| MachineCode::restore(saved).ok());
            if let Some(code) = given.or_else(|| variant.load()) {
                variant.keep(Ok(code));
            }
        }
        Arc::new(variant)
    }

    pub fn states(&self) -> &[Inlining] {
        &self.states
    }

    /// Its states and its optimised code, if it has that.
    pub fn save(&self) -> Option<(Vec<Inlining>, SavedCode)> {
        Some((self.states.clone(), self.code()?.save()))
    }

    /// Its optimised code. While there is none, slower code serves.
    pub fn code(&self) -> Option<&MachineCode> {
        self.code.get()?.as_ref().ok()
    }

    pub fn has_quick_code(&self) -> bool {
        self.quick.get().is_some_and(Option::is_some)
    }

    /// Whether quick code of its own would be worth the making.
    pub fn wants_quick_code(&self) -> bool {
        let KernelSource { function, has_quick_tier, may_interpret, coming, .. } = &*self.source;
        let is_trifle = || {
            *may_interpret
                && self.account.is_trifle(function.instructions.len(), coming.load(Relaxed))
        };
        self.has_quick_code()
            || *has_quick_tier && self.account.pays_for_quick_code() && !is_trifle()
    }

    /// Its quick code, which is made when it is first asked for. The thread must be in a `FloatState`.
    pub fn quick_code(&self) -> Option<&QuickCode> {
        let make = || {
            let _no_fork = NoFork::enter();
            let _scope = self.source.tag.compile(Part::QuickCompile);
            self.quick.get_or_init(|| {
                let lowered = self.lowered();
                self.account.reprice(&lowered);
                QuickCode::new(&lowered, self.source.codegen.cpu).ok()?
            })
        };
        self.wants_quick_code().then(|| self.quick.get().unwrap_or_else(make))?.as_ref()
    }

    /// Its function, with no image operations left.
    pub fn lowered(&self) -> Cow<'_, Function> {
        let function = &*self.source.function;
        match has_images(function) {
            true => Cow::Owned(lower_images(function, &self.states)),
            false => Cow::Borrowed(function),
        }
    }

    pub fn outlook(&self) -> Outlook {
        self.account.outlook(self.source.coming.load(Relaxed))
    }

    /// How many threads could share its compilation.
    pub fn useful_threads(&self) -> usize {
        1 + self.outlook().price.div_duration_f64(PRICE_PER_THREAD) as usize
    }

    /// Whether compiling it takes no longer than anyone would notice, or than its work has.
    pub fn is_cheap(&self) -> bool {
        let Outlook { price, spent, .. } = self.outlook();
        price <= SHORT_WAIT + 4 * spent
    }

    pub fn is_kept_on_disk(&self) -> bool {
        self.source.codegen.disk.is_some()
    }

    /// Whether the background has been asked for its code.
    pub fn is_ordered(&self) -> bool {
        self.is_ordered.load(Relaxed)
    }

    /// Whether the background is to be asked now. It then counts as asked.
    pub fn becomes_due(&self) -> bool {
        let is_open = self.source.codegen.timing == Timing::Hot && self.code.get().is_none();
        let is_due = is_open && self.outlook().pays() && self.next_request.has_come();
        if is_due {
            self.next_request.postpone(REQUEST_INTERVAL);
            self.is_ordered.store(true, Relaxed);
        }
        is_due && !self.is_being_compiled()
    }

    fn is_being_compiled(&self) -> bool {
        let _no_fork = NoFork::enter();
        self.compiling.try_lock().is_err()
    }

    /// Notes that so many workgroups were finished in slower code. This orders code that pays, and
    /// waits for it if that is the quickest way on.
    pub fn warm(self: &Arc<Self>, lap: Lap, workgroups: u64) {
        self.account.add(lap, workgroups);
        if self.source.coming.load(Relaxed) > 0 {
            _ = self
                .source
                .coming
                .fetch_update(Relaxed, Relaxed, |it| Some(it.saturating_sub(workgroups)));
        }
        if self.becomes_due() {
            background::compile(&[self]);
        } else if self.is_ordered() {
            let is_left_waiting = || self.account.has_waited() && !self.is_being_compiled();
            if self.account.is_crowded() || self.outlook().pays_to_wait() && is_left_waiting() {
                self.try_to_compile(Effort::ALONE);
            }
        }
    }

    /// As [`Self::compile`], for work that can do without. It heeds the pause after a shortage.
    pub fn try_to_compile(&self, effort: Effort) {
        if self.code.get().is_none() && self.next_attempt.has_come() {
            let _ = self.attempt(effort);
        }
    }

    /// Compiles it on all cores, or waits for the thread that does. The thread must be in a `FloatState`.
    pub fn compile(&self) -> Result<&MachineCode, CompileError> {
        let outcome = self.code.get().map_or_else(|| self.attempt(Effort::on_all_cores()), Ok)?;
        outcome.as_ref().map_err(Clone::clone)
    }

    /// Fails if memory is short or the code is not wanted. Any other outcome is final.
    fn attempt(&self, effort: Effort) -> Result<&Result<MachineCode, CompileError>, CompileError> {
        let _no_fork = NoFork::enter();
        let _scope = self.source.tag.compile(Part::Llvm);
        let _alone = self.compiling.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(outcome) = self.code.get() {
            return Ok(outcome);
        }
        let start = Instant::now();
        let panicked = |_| Err(CompileError::Ir("the code generator failed".into()));
        match panic::catch_unwind(AssertUnwindSafe(|| self.generate(effort)))
            .unwrap_or_else(panicked)
        {
            Err(error) if error.is_out_of_memory() => {
                self.next_attempt.postpone(PAUSE_FACTOR * start.elapsed());
                Err(error)
            }
            Err(CompileError::Abandoned) => Err(CompileError::Abandoned),
            outcome => {
                outcome.as_ref().err().inspect(|error| say_once_if_denied(error));
                Ok(self.keep(outcome))
            }
        }
    }

    fn keep(
        &self,
        outcome: Result<MachineCode, CompileError>,
    ) -> &Result<MachineCode, CompileError> {
        if let Ok(code) = &outcome {
            self.source.tag.note_slow_accesses(|| code.slow_accesses());
        }
        self.code.get_or_init(|| outcome)
    }

    fn generate(&self, effort: Effort) -> Result<MachineCode, CompileError> {
        // Another pipeline or process may have compiled it since it was made.
        if let Some(code) = self.load() {
            return Ok(code);
        }
        let KernelSource { function, name, codegen, lanes, symbols, .. } = &*self.source;
        llvm_wrap::check_not_denied()?;
        check_room(function)?;
        let (start, symbols) = (Instant::now(), symbols.as_ref());
        let code =
            generate(DEFAULT_LEVEL, &self.lowered(), name, codegen.cpu, *lanes, symbols, effort)?;
        self.account.learn(start.elapsed());
        self.store(&code);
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

fn has_images(function: &Function) -> bool {
    function.iter().any(|(_, inst)| matches!(inst.op, Op::Image(_)))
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
