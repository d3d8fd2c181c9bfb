//! Pipeline caches, and the order in which they, the disk cache and the compiler are tried.

use std::any::Any;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ash::vk;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache_data;
use super::options::Compilation;
use crate::check::Request;
use crate::exec::compile::cache::{Key, Secret, entry};
use crate::exec::{AnyKernel, Codegen, CompileError, SavedKernel};
use crate::host::FloatState;
use crate::icd::debug_utils;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{
    Allocator, Capacity, Count, Object, Objects, Out, OutBlob, Ref, Valid, members,
};

#[derive(Default)]
pub struct PipelineCache(Mutex<BTreeMap<Key, CachedCode>>);

impl Object for PipelineCache {
    type Handle = vk::PipelineCache;
}

members! {
    vk::PipelineCacheCreateInfo<'a> { data: &'a [u8] = p_initial_data[initial_data_size] }
}

/// One pipeline's code, in either form or both. Neither changes once it is there, so the cache's
/// data stays the same from the call for its size to the call for its bytes.
#[derive(Clone, Default)]
struct CachedCode {
    live: Option<Arc<dyn Live>>,
    /// The contents of one that is authentic, or that was made here.
    entry: Option<Arc<[u8]>>,
}

/// The code of one kind of pipeline.
pub(super) trait Cacheable: Any + Send + Sync + Sized {
    /// With the CPU, everything that the code depends on.
    type Inputs: Hash;
    type Saved: Serialize + DeserializeOwned;
    const KIND: &str;

    fn compile(inputs: &Self::Inputs, codegen: Codegen, checks: Request) -> Compiled<Self>;
    fn restore(saved: &Self::Saved, inputs: &Self::Inputs, codegen: Codegen) -> Compiled<Self>;
    fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> Self::Saved;
    /// Such code is never kept, as what its calls mean is not saved with it.
    fn is_instrumented(&self) -> bool;
    fn kernels(&self) -> impl Iterator<Item = &AnyKernel>;
}

pub(super) type Compiled<Code> = std::result::Result<Code, CompileError>;

/// A [`Cacheable`] of any kind.
trait Live: Any + Send + Sync {
    fn begin_compiling(&self);
    /// None while there is no memory to compile it: an entry without its code would stay so.
    fn to_entry(&self) -> Option<Vec<u8>>;
}

impl<Code: Cacheable> Live for Code {
    fn begin_compiling(&self) {
        self.kernels().for_each(AnyKernel::begin_compiling);
    }

    fn to_entry(&self) -> Option<Vec<u8>> {
        let is_ready = self.kernels().all(AnyKernel::finish_compiling);
        is_ready.then(|| entry::serialize(&self.save(AnyKernel::save_with_code)))
    }
}

/// The code for `inputs`, and whether `cache` had it. None if `flags` forbid compiling it. `known`
/// is that code, if the caller has it already.
pub(super) fn get_or_compile<Code: Cacheable>(
    cache: Option<&PipelineCache>,
    inputs: &Code::Inputs,
    known: Option<Arc<Code>>,
    Compilation { mut codegen, checks }: Compilation,
    flags: vk::PipelineCreateFlags,
) -> Result<Option<(Arc<Code>, bool)>> {
    let _float_state = FloatState::enter();
    // What is kept has no checks in it.
    let cache = cache.filter(|_| !checks.changes_code());
    codegen.disk.take_if(|_| checks.changes_code());
    let key = std::cell::LazyCell::new(|| codegen.cpu.key().with(&(Code::KIND, inputs)));
    let slot = cache.and_then(|cache| cache.0.lock().unwrap().get(&key).cloned());
    let CachedCode { live, entry } = slot.unwrap_or_default();
    if let Some(code) = live.and_then(|live| (live as Arc<dyn Any + Send + Sync>).downcast().ok()) {
        return Ok(Some((code, true)));
    }
    let given = entry.filter(|_| !codegen.tools.any()).and_then(|it| entry::deserialize(&it));
    let is_hit = given.is_some();
    let saved = given.or_else(|| codegen.disk.filter(|_| known.is_none())?.load(&key));
    let code = match (known, saved) {
        (Some(code), _) => code,
        (_, Some(saved)) => Arc::new(Code::restore(&saved, inputs, codegen)?),
        _ if flags.contains(vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) => {
            return Ok(None);
        }
        _ => Arc::new(Code::compile(inputs, codegen, checks).inspect(|code| {
            if let Some(disk) = codegen.disk.filter(|_| !code.is_instrumented()) {
                disk.store(&key, &code.save(AnyKernel::save_ir));
            }
        })?),
    };
    if let Some(cache) = cache.filter(|_| !code.is_instrumented()) {
        cache.add(*key, CachedCode { live: Some(code.clone()), entry: None });
    }
    Ok(Some((code, is_hit)))
}

impl PipelineCache {
    fn add(&self, key: Key, CachedCode { live, entry }: CachedCode) {
        let mut slots = self.0.lock().unwrap();
        let slot = slots.entry(key).or_default();
        slot.live = slot.live.take().or(live);
        slot.entry = slot.entry.take().or(entry);
    }

    fn slots(&self) -> BTreeMap<Key, CachedCode> {
        self.0.lock().unwrap().clone()
    }

    /// Gives every pipeline an entry, with machine code. Other threads can use the cache meanwhile.
    fn finish_compiling(&self) {
        let _float_state = FloatState::enter();
        let unsaved = self.slots().into_iter().filter(|(_, slot)| slot.entry.is_none());
        let unsaved: Vec<_> = unsaved.filter_map(|(key, slot)| Some((key, slot.live?))).collect();
        // The background starts at the far end, so that this thread seldom waits for it.
        unsaved.iter().rev().for_each(|(_, live)| live.begin_compiling());
        for (key, live) in unsaved {
            self.add(key, CachedCode { live: None, entry: live.to_entry().map(Arc::from) });
        }
    }
}

pub fn create(
    device: Ref<Device>,
    info: Valid<vk::PipelineCacheCreateInfo>,
    _: Allocator,
    out: Out<vk::PipelineCache>,
) -> Result<()> {
    let cache = PipelineCache::default();
    let header = cache_data::header(&device.physical);
    // Looking for the secret may make its file, which data with nothing to check does not need.
    if info.data().strip_prefix(&header[..]).is_some_and(|records| !records.is_empty()) {
        let secrets = [device.physical.settings.keyring.lasting(), Secret::of_process()];
        let secrets = Vec::from_iter(secrets.into_iter().flatten());
        for (key, entry) in cache_data::entries(&header, info.data(), &secrets) {
            cache.add(key, CachedCode { live: None, entry: Some(entry.into()) });
        }
    }
    out.create(cache);
    Ok(())
}

pub fn merge(
    _: Ref<Device>,
    target: Ref<PipelineCache>,
    _: Count,
    sources: Objects<PipelineCache>,
) -> Result<()> {
    for (key, slot) in sources.iter().flat_map(|source| source.slots()) {
        target.add(key, slot);
    }
    Ok(())
}

pub fn get_data(
    device: Ref<Device>,
    cache: Ref<PipelineCache>,
    _: Capacity<usize>,
    data: OutBlob,
) -> vk::Result {
    // Code for tools is not fit to be saved: it may be unoptimised, and hold breakpoints.
    if !device.physical.settings.codegen.tools.any() {
        cache.finish_compiling();
    }
    let slots = cache.slots().into_iter();
    let secret = std::cell::LazyCell::new(|| sealing_secret(&device));
    let records = slots.filter_map(|(key, slot)| {
        let contents = slot.entry?;
        Some(cache_data::record((*secret)?, &key, &contents))
    });
    data.set(std::iter::once(cache_data::header(&device.physical)).chain(records))
}

fn sealing_secret(device: &Device) -> Option<&'static Secret> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    device.physical.settings.keyring.lasting().or_else(|| {
        if !HAS_WARNED.swap(true, Relaxed) {
            debug_utils::warn(
                device.messengers(),
                "there is no file to keep a key in, so pipeline cache data serves only this \
                 process; SOFTLANE_CACHE_KEY_FILE can name one",
            );
        }
        Secret::of_process()
    })
}
