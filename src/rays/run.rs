//! Runs a shader for some records, and serves the calls that it makes.

use std::array;
use std::cell::OnceCell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::with_exposed_provenance;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::level::Level;
use super::table::Table;
use super::{Launch, Stage};
use crate::abi::{
    CallFrame, Callee, RAYS_IN_FLIGHT, REPORT_CALL, RayArguments, RayDispatch, Resources,
    SHADER_CALL, request,
};
use crate::acceleration::Addresses;
use crate::exec::{CompileError, Workgroups};
use crate::host::memory::Region;
use crate::host::stop::Stop;
use crate::host::stopwatch;
use crate::llvm_wrap::MAX_FRAME_BYTES;
use crate::profile::{self, Part};

/// The most shaders that may be active at once, callable ones among them.
pub const MAX_NESTING: u32 = 256;
/// What a shader may need of the stack, with the driver's code up to the next shader.
const STACK_BYTES: usize = MAX_FRAME_BYTES as usize + (1 << 20);

/// Numbers of records, or pairs of a shader's number and a record's.
pub type Numbers = SmallVec<[u32; RAYS_IN_FLIGHT]>;
pub type Calls = SmallVec<[(u32, u32); RAYS_IN_FLIGHT]>;

#[repr(C)]
pub struct Context {
    dispatch: RayDispatch,
    /// The address of its [`Run`], and the callee of the kernel itself.
    run: usize,
    inner: Callee,
}

/// One thread's part in a launch.
pub struct Tracer<'a> {
    pub launch: &'a Launch<'a>,
    pub addresses: Addresses<'a>,
    pub misses: Table<'a>,
    pub hits: Table<'a>,
    callables: Table<'a>,
    stop: Option<&'a Stop>,
    failure: OnceCell<CompileError>,
}

/// A shader that is running.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub tracer: &'a Tracer<'a>,
    /// Its own, which has the records of its calls.
    pub level: &'a Level,
    /// That of the records that it was called for, and their numbers.
    pub incoming: &'a Level,
    order: &'a [u32],
    /// How many traces, and how many shaders, lead to it.
    pub recursion: u32,
    nesting: u32,
}

impl<'a> Tracer<'a> {
    /// # Safety
    /// All memory that the launch uses must be alive for `'a`. Whenever it runs a shader, the thread must
    /// be in a `FloatState`.
    pub unsafe fn new(
        launch: &'a Launch<'a>,
        addresses: Addresses<'a>,
        [misses, hits, callables]: [Table<'a>; 3],
        stop: Option<&'a Stop>,
    ) -> Self {
        Self { launch, addresses, misses, hits, callables, stop, failure: OnceCell::new() }
    }

    pub fn goes_on(&self) -> bool {
        self.failure.get().is_none() && !self.stop.is_some_and(Stop::is_raised)
    }

    pub fn finish(self) -> Result<(), CompileError> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs the ray generation shader for so many records of `root`.
    pub fn generate(&self, shader: u32, table: Table, root: &Level, count: usize) {
        static IN_ORDER: [u32; RAYS_IN_FLIGHT] = {
            let (mut numbers, mut at) = ([0; _], 0);
            while at < RAYS_IN_FLIGHT {
                (numbers[at], at) = (at as u32, at + 1);
            }
            numbers
        };
        let outer =
            Run { tracer: self, level: root, incoming: root, order: &[], recursion: 0, nesting: 0 };
        outer.run(shader, table, (root, &IN_ORDER[..count]), 0);
    }
}

impl Run<'_> {
    /// Runs each shader once, for all the records of `incoming` that need it.
    pub fn run_all(&self, calls: &mut Calls, table: Table, incoming: &Level, recursion: u32) {
        let mut order = [0; RAYS_IN_FLIGHT];
        while let Some(&(first, _)) = calls.first() {
            let (all, mut taken, mut left) = (&mut calls[..], 0, 0);
            for at in 0..all.len() {
                let (shader, record) = all[at];
                (order[taken % RAYS_IN_FLIGHT], all[left]) = (record, (shader, record));
                (taken, left) =
                    (taken + usize::from(shader == first), left + usize::from(shader != first));
            }
            calls.truncate(left);
            self.run(first, table, (incoming, &order[..taken]), recursion);
        }
    }

    /// Notes calls that are left out.
    pub fn refuse(&self) {
        self.tracer.launch.is_too_deep.store(true, Relaxed);
    }

    fn run(&self, shader: u32, table: Table, (incoming, order): (&Level, &[u32]), recursion: u32) {
        let tracer = self.tracer;
        if self.nesting == MAX_NESTING {
            self.refuse();
        } else if tracer.goes_on() {
            let level = self.level.next(tracer.launch.dispatch.payload_words);
            let outcome = level.map_err(CompileError::from).and_then(|level| {
                let run =
                    Run { tracer, level, incoming, order, recursion, nesting: self.nesting + 1 };
                stacker::maybe_grow(STACK_BYTES, 2 * STACK_BYTES, || {
                    run.execute(shader as usize, table)
                })
            });
            outcome.unwrap_or_else(|error| _ = tracer.failure.set(error));
        }
    }

    fn execute(&self, shader: usize, table: Table) -> Result<(), CompileError> {
        let launch = self.tracer.launch;
        let (kernel, (monitor, choice)) =
            (&launch.pipeline.shaders[shader].1.kernel, &launch.shaders[shader]);
        let run = std::ptr::from_ref(self).expose_provenance();
        let mut context = Context { dispatch: launch.dispatch, run, inner: kernel.callee() };
        let resources = &mut context.dispatch.resources;
        (resources.callee, resources.monitor) =
            (Callee { function: Some(call), ..context.inner }, *monitor);
        // SAFETY: the launch's sets are alive.
        let choice = choice.get_or_init(|| unsafe { kernel.choose(resources) });
        let arguments = RayArguments {
            order: Region::new(self.order.as_ptr().cast_mut().cast(), size_of_val(self.order))
                .span(),
            incoming: self.incoming.batch(),
            outgoing: self.level.batch(),
            table: table.span(),
        };
        let row = Workgroups::from(0..(self.order.len() as u32).div_ceil(kernel.invocations()));
        // SAFETY: `Tracer::new` vouches for the launch's memory and the thread. The rest is borrowed, and
        // no other shader that is running has this level's scratch memory.
        unsafe { kernel.run(choice, &context, &arguments, |bytes| self.level.scratch(bytes), row) }
    }

    /// Serves every request of the shader's invocations, unless that of `asker` has been served.
    fn serve(&self, asker: u32) {
        let (mut traces, mut callables) = (Numbers::new(), Calls::new());
        let (mut records, incoming) =
            (self.level.records.borrow_mut(), self.incoming.records.borrow());
        if records.get(asker as usize).is_none_or(|record| record.request == request::NONE) {
            return;
        }
        let _scope = profile::enter(Part::Rays);
        let (tracer, pipeline) = (self.tracer, self.tracer.launch.pipeline);
        for ((number, record), &source) in (0..).zip(records.iter_mut()).zip(self.order) {
            let request = std::mem::replace(&mut record.request, request::NONE);
            if request == request::NONE {
                continue;
            }
            record.launch_id = incoming[source as usize].launch_id;
            (record.bad_index, record.bad_depth) = ([0; 2], [0; 2]);
            if request == request::TRACE {
                traces.push(number);
            } else if let Some(handle) = tracer.callables.select(record.record_index, record) {
                callables
                    .extend(pipeline.find(handle.general, Stage::Callable).map(|it| (it, number)));
            }
        }
        drop((records, incoming));
        stopwatch::leave_out(|| {
            self.trace(&traces);
            self.run_all(&mut callables, tracer.callables, self.level, self.recursion);
        });
    }
}

/// What a shader of a ray pipeline calls.
///
/// # Safety
/// Only a kernel that [`Run::execute`] is running may call it, with its own context. `frame` is this
/// thread's, and has the call's words in the `active` lanes, of which there is at least one.
unsafe extern "C" fn call(resources: *const Resources, frame: *mut CallFrame, active: u64) -> bool {
    let first = active.trailing_zeros() as usize;
    // SAFETY: the resources start a `Context`, whose run outlives the kernel's.
    let (context, words) = unsafe { (&*resources.cast::<Context>(), &mut *frame) };
    // SAFETY: the same.
    let run = unsafe { &*with_exposed_provenance::<Run>(context.run) };
    let [kind, number] = array::from_fn(|row| words.words[row][first]);
    let serve = AssertUnwindSafe(|| match kind {
        SHADER_CALL => run.serve(number),
        _ => run.report(words, active),
    });
    if !matches!(kind, SHADER_CALL | REPORT_CALL) {
        // SAFETY: the context holds the data of the kernel's own callee.
        return unsafe {
            context.inner.function.expect("a kernel has one")(resources, frame, active)
        };
    }
    if panic::catch_unwind(serve).is_err() {
        _ = run
            .tracer
            .failure
            .set(CompileError::Ir("a call of a shader could not be served".into()));
    }
    true
}
