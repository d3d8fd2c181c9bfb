//! Small kernels that are built on first use and shared by the whole process: the routines that
//! general shader code calls, and blits.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxBuildHasher;

use super::decoding::decode_block_of_shader;
use super::sets::{BoundSets, image_state, sampler_state};
use crate::abi::{CallFrame, ImageDescriptor, Resources};
use crate::exec::compile::passes::optimize;
use crate::exec::{Choice, Codegen, CompileError, Kernel, KernelSource, Kind, Timing, Workgroups};
use crate::host::FloatState;
use crate::host::fork::{NoFork, StaticMutex};
use crate::host::memory::Region;
use crate::host::room::OutOfMemory;
use crate::image::blit::{self, Blit};
use crate::image::block_view::{WrittenBlock, writes_blocks};
use crate::image::lower::{self, CALL_HEADER_WORDS, ROUTINE_LANES, RoutineContext, States};
use crate::ir::image::{Handle, ImageOp};

/// The routines that each thread finds without a lock.
const RECENT_ROUTINES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SharedKey {
    Routine(ImageOp, States),
    Blit(Blit),
}

/// A routine has no barrier and no array, so this is ample.
#[repr(align(64))]
struct RoutineScratch([MaybeUninit<u8>; 32 << 10]);

/// A lane is a texel of the target.
impl Kind for Blit {
    type Context = blit::Context;
    type Arguments = ();
}

/// A lane is one of a call's.
enum Routine {}

impl Kind for Routine {
    type Context = RoutineContext;
    type Arguments = ();
}

pub fn blit_kernel(codegen: Codegen, blit: Blit) -> Result<&'static Kernel<Blit>, CompileError> {
    static BLITS: Shelf<Blit> = StaticMutex::new(BTreeMap::new());
    shared_kernel(&BLITS, codegen, SharedKey::Blit(blit))
}

/// Does `op` for the active lanes of a call, a run of a routine for each pair of descriptors.
/// `note` is told their states.
///
/// # Safety
/// `frame` holds the call's words in the active lanes. The spans in `resources` are alive, and so
/// is the memory of the descriptors that those lanes use. The thread is in a `FloatState`.
pub unsafe fn serve_call(
    codegen: Codegen,
    op: ImageOp,
    resources: &Resources,
    frame: *mut CallFrame,
    mut waiting: u64,
    note: impl Fn(States),
) -> Result<(), CompileError> {
    // SAFETY: the sets outlive this call, which follows only the descriptors of active lanes.
    let sets = unsafe { BoundSets::new(resources) };
    // SAFETY: the frame is alive, and only active lanes are asked about, which have their words.
    let handles_in =
        |lane: u32| [1, 2].map(|word| Handle(unsafe { (*frame).words[word][lane as usize] }));
    while waiting != 0 {
        let lane = waiting.trailing_zeros();
        let (handles, first) = (handles_in(lane), lane - lane % ROUTINE_LANES);
        let is_served = |&other: &u32| waiting >> other & 1 != 0 && handles_in(other) == handles;
        let served = (lane..first + ROUTINE_LANES)
            .filter(is_served)
            .fold(0u64, |lanes, lane| lanes | 1 << lane);
        waiting &= !served;

        let descriptors = handles.map(|handle| sets.descriptor(handle));
        let states = [image_state(descriptors[0]), sampler_state(descriptors[1])];
        note(states);
        let context = RoutineContext {
            descriptors: descriptors.map(|descriptor| descriptor.region().span()),
            frame: Region::new(frame.cast(), size_of::<CallFrame>())
                .slice((4 * first).into(), u64::MAX)
                .span(),
            active: (served >> first) as u32,
        };
        let routine = recent_routine(codegen, SharedKey::Routine(op, states))?;
        let mut scratch = RoutineScratch([MaybeUninit::uninit(); _]);
        let place = scratch.0.as_mut_ptr().cast();
        let scratch = |bytes| {
            (bytes <= size_of::<RoutineScratch>()).then_some(place).ok_or(OutOfMemory(bytes as u64))
        };
        // SAFETY: the routine is for this context and these states, and its spans are alive.
        unsafe { routine.run(&Choice::General, &context, &(), scratch, Workgroups::from(0..1)) }?;
        if writes_blocks(op, states[0])
            && let Some(view) = descriptors[0].read(0)
        {
            // SAFETY: the served lanes are active, so they use this descriptor, and its memory is alive.
            unsafe { decode_lanes(op, &view, frame, served) };
        }
    }
    Ok(())
}

/// Decodes the texels that some lanes of a call have written.
///
/// # Safety
/// `frame` must be alive, with the words of a call of `op` in these lanes. `view` must show blocks,
/// and the memory of its image must be alive during the call.
unsafe fn decode_lanes(op: ImageOp, view: &ImageDescriptor, frame: *const CallFrame, lanes: u64) {
    let dimensions = usize::from(op.dimensions);
    for lane in (0..u64::BITS as usize).filter(|lane| lanes >> lane & 1 != 0) {
        // SAFETY: the lane has its words, and the coordinates, then any layer, are the first operands.
        let word = |at: usize| unsafe { (*frame).words[CALL_HEADER_WORDS + at][lane] };
        let coordinates = std::array::from_fn(|at| if at < dimensions { word(at) } else { 0 });
        let layer = if op.is_arrayed { word(dimensions) } else { 0 };
        if let Some(block) = WrittenBlock::find(view, coordinates, layer) {
            // SAFETY: the block and its decoded copies are in the view's image, which is alive.
            // Vulkan forbids sampling a block while it is being written.
            unsafe { decode_block_of_shader(&block) };
        }
    }
}

fn recent_routine(
    codegen: Codegen,
    key: SharedKey,
) -> Result<&'static Kernel<Routine>, CompileError> {
    static ROUTINES: Shelf<Routine> = StaticMutex::new(BTreeMap::new());
    type Entry = Cell<Option<((Codegen, SharedKey), &'static Kernel<Routine>)>>;
    // With no destructor, this does not keep the library from being unloaded.
    thread_local!(static RECENT: [Entry; RECENT_ROUTINES] = const { [const { Cell::new(None) }; _] });
    RECENT.with(|recent| {
        let entry = &recent[FxBuildHasher.hash_one(key) as usize % RECENT_ROUTINES];
        if let Some((_, kernel)) = entry.get().filter(|found| found.0 == (codegen, key)) {
            return Ok(kernel);
        }
        let kernel = shared_kernel(&ROUTINES, codegen, key)?;
        entry.set(Some(((codegen, key), kernel)));
        Ok(kernel)
    })
}

/// The kernels of one kind, by hash. A hash table keeps no pointer to its start, so valgrind would
/// call it possibly lost.
type Shelf<K> = StaticMutex<BTreeMap<u64, Vec<((Codegen, SharedKey), &'static Shelved<K>)>>>;

struct Shelved<K> {
    kernel: OnceLock<Kernel<K>>,
    compiling: Mutex<()>,
}

/// Threads that want the same kernel wait for one compilation. A failure is not remembered.
fn shared_kernel<K: Kind>(
    shelf: &Shelf<K>,
    codegen: Codegen,
    key: SharedKey,
) -> Result<&'static Kernel<K>, CompileError> {
    let _no_fork = NoFork::enter();
    let slot = {
        let mut slots = shelf.lock();
        let bucket = slots.entry(FxBuildHasher.hash_one((codegen, key))).or_default();
        let found = bucket.iter().find(|entry| entry.0 == (codegen, key)).map(|entry| entry.1);
        found.unwrap_or_else(|| {
            let slot = &*Box::leak(Box::new(Shelved {
                kernel: OnceLock::new(),
                compiling: Mutex::new(()),
            }));
            bucket.push(((codegen, key), slot));
            slot
        })
    };
    let _alone = slot.compiling.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(kernel) = slot.kernel.get() {
        return Ok(kernel);
    }
    let _float_state = FloatState::enter();
    let (function, name) = match key {
        SharedKey::Routine(op, states) => (lower::routine(op, states), "an image routine"),
        SharedKey::Blit(blit) => (blit.kernel(), "a blit"),
    };
    let lanes = matches!(key, SharedKey::Routine(..)).then_some(ROUTINE_LANES);
    let function = Arc::new(optimize(&function));
    let new =
        |codegen| Kernel::new(KernelSource::new(function.clone(), name.into(), codegen, lanes));
    // A failure would lose the device, so a routine that there is no room to compile is interpreted.
    let kernel = new(codegen).or_else(|error| match error.is_out_of_memory() {
        true => new(Codegen { timing: Timing::Hot, ..codegen }),
        false => Err(error),
    })?;
    Ok(slot.kernel.get_or_init(|| kernel))
}
