//! One `vkCmdTraceRaysKHR`, as a loop over tiles.

use std::array;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use super::level::Level;
use super::run::{MAX_NESTING, Tracer};
use super::table::Table;
use super::{MAX_RECURSION, Pipeline, Stage, TableRegion};
use crate::abi::{Bindings, RAYS_IN_FLIGHT, RayDispatch, RayRecord, Span};
use crate::acceleration::Addresses;
use crate::check::{Checker, Monitor, Monitors, Occasion, Timeout};
use crate::exec::schedule::{Footprint, Pace, Worker};
use crate::exec::{Choice, CompileError, Job};
use crate::host::stop::Stop;

pub struct Launch<'a> {
    pub(super) pipeline: &'a Pipeline,
    pub(super) dispatch: RayDispatch,
    /// Those of ray generation, miss, hit and callable shaders.
    tables: [TableRegion; 4],
    /// For each shader: the address of its monitor, and its variant once it has run.
    pub(super) shaders: Vec<(u64, OnceLock<Choice>)>,
    monitors: Mutex<Monitors>,
    checker: Arc<Checker>,
    /// For each bit of an invocation's number in its tile: the axis that it moves along, and how far.
    steps: [(usize, u32); RAYS_IN_FLIGHT.ilog2() as usize],
    tile: [u32; 3],
    /// Whether some call was left out for being too deep.
    pub(super) is_too_deep: AtomicBool,
}

impl<'a> Launch<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        (bindings, allocations): (Bindings, Span),
        tables: [TableRegion; 4],
        size: [u32; 3],
        (checker, occasion): (&Arc<Checker>, Occasion),
    ) -> Self {
        let mut monitors = Monitors::default();
        let probes = pipeline.shaders().map(|shader| shader.kernel.probes.as_ref());
        let monitor = |probes| Monitor::new(checker, probes, occasion.clone(), [0; 2], true);
        let addresses = probes.map(|it| it.map_or(0, |it| monitors.share(it, || monitor(it))));
        let shaders = addresses.map(|address| (address, OnceLock::new())).collect();
        // The axes take turns, so the rays of any vector are neighbours.
        let mut tile = [1; 3];
        let steps = array::from_fn(|_| {
            let axis =
                (0..3).filter(|&axis| tile[axis] < size[axis]).min_by_key(|&axis| tile[axis]);
            let axis = axis.unwrap_or(0);
            tile[axis] *= 2;
            (axis, tile[axis] / 2)
        });
        let dispatch = RayDispatch {
            resources: bindings.resources(allocations),
            launch_size: size,
            payload_words: pipeline.payload_words,
        };
        let (monitors, is_too_deep) = (Mutex::new(monitors), AtomicBool::new(false));
        Self {
            pipeline,
            dispatch,
            tables,
            shaders,
            monitors,
            checker: checker.clone(),
            steps,
            tile,
            is_too_deep,
        }
    }

    /// Reports what checked mode has found, once all tiles have run.
    pub fn finish(&self) -> Result<(), Timeout> {
        if self.is_too_deep.load(Relaxed) {
            self.checker.say_past_limit(&format!(
                "shaders of a ray pipeline have called each other past the limits of {MAX_RECURSION} \
                 traces and {MAX_NESTING} shaders in a chain; those calls were left out"
            ));
        }
        std::mem::take(&mut *self.monitors.lock().unwrap()).finish()
    }

    fn tiles(&self) -> [u64; 3] {
        array::from_fn(|axis| self.dispatch.launch_size[axis].div_ceil(self.tile[axis]).into())
    }

    /// Gives the first records the ids of a tile's invocations, and returns how many it has.
    fn begin_tile(&self, number: u64, data_offset: u32, records: &mut [RayRecord]) -> usize {
        let [width, height, _] = self.tiles();
        let place = [number % width, number / width % height, number / width / height];
        let mut ids = [array::from_fn(|axis| place[axis] as u32 * self.tile[axis]); RAYS_IN_FLIGHT];
        for (bit, &(axis, step)) in self.steps.iter().enumerate() {
            let (known, new) = ids.split_at_mut(1 << bit);
            for (new, &known) in new.iter_mut().zip(&*known) {
                let known: [u32; 3] = known;
                *new = array::from_fn(|at| known[at] + if at == axis { step } else { 0 });
            }
        }
        let size = self.dispatch.launch_size;
        let inside = ids.into_iter().filter(|id| (0..3).all(|axis| id[axis] < size[axis]));
        let set = |(id, record): (_, &mut RayRecord)| {
            (record.launch_id, record.data_offset) = (id, data_offset)
        };
        inside.zip(records).map(set).count()
    }
}

impl Job for Launch<'_> {
    fn items(&self) -> u64 {
        self.tiles().into_iter().fold(1, u64::saturating_mul)
    }

    fn pace(&self) -> Option<&Pace> {
        Some(&self.pipeline.pace)
    }

    fn add_to(&self, footprint: &mut Footprint) {
        footprint.add(None, true);
    }

    unsafe fn run(
        &self,
        _: &Worker,
        items: Range<u64>,
        stop: Option<&Stop>,
    ) -> Result<(), CompileError> {
        // SAFETY: the memory that the launch uses is alive, and its tables and structures are only read.
        let addresses = unsafe { Addresses::new(self.dispatch.resources.allocations) };
        let [first, tables @ ..] = self.tables.map(|region| Table::new(region, addresses));
        let (pipeline, mut record) = (self.pipeline, RayRecord::default());
        let handle = first.select(0, &mut record).unwrap_or_default();
        let Some(shader) = pipeline.find(handle.general, Stage::Generation) else { return Ok(()) };
        if items.start == 0 {
            let kernel = &pipeline.shaders[shader as usize].1.kernel;
            kernel.expect(self.items() * (RAYS_IN_FLIGHT as u32 / kernel.invocations()) as u64);
        }
        let spare = pipeline.spare_levels.lock().unwrap().pop();
        let root = spare.map_or_else(|| Level::new(pipeline.payload_words), Ok)?;
        // SAFETY: the memory is alive, and a worker is in a `FloatState`.
        let tracer = unsafe { Tracer::new(self, addresses, tables, stop) };
        for tile in items.take_while(|_| tracer.goes_on()) {
            let count = self.begin_tile(tile, record.data_offset, &mut root.records.borrow_mut());
            tracer.generate(shader, first, &root, count);
        }
        if tracer.goes_on() {
            pipeline.spare_levels.lock().unwrap().push(root);
        }
        tracer.finish()
    }
}
