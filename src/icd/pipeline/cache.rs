//! Pipeline caches, and the order in which they, the disk cache and the compiler are tried.

use std::any::Any;
use std::cell::LazyCell;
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
use crate::check::{Probes, Request};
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

/// One pipeline's code, in either form or both.
#[derive(Clone, Default)]
struct CachedCode {
    live: Option<Arc<dyn Live>>,
    /// The contents of one that is authentic, or that was made here. Only a call for the size of the
    /// cache's data replaces it, so the data fits the size that was given last.
    entry: Option<Arc<[u8]>>,
}

/// The code of one kind of pipeline. A clone has the same kernels.
pub(super) trait Cacheable: Any + Clone + Send + Sync {
    /// With the CPU and the checks, everything that the code depends on.
    type Inputs: Hash;
    type Saved: Serialize + DeserializeOwned;
    const KIND: &str;

    fn compile(inputs: &Self::Inputs, codegen: Codegen, checks: Request) -> Compiled<Self>;
    fn restore(saved: &Self::Saved, inputs: &Self::Inputs, codegen: Codegen) -> Compiled<Self>;
    fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> Self::Saved;
    fn probes(&self) -> Option<&Probes>;
    fn with_probes(self, probes: Option<Arc<Probes>>) -> Self;
}

pub(super) type Compiled<Code> = std::result::Result<Code, CompileError>;

/// A [`Cacheable`] of any kind.
trait Live: Any + Send + Sync {
    /// With the machine code that there is so far.
    fn to_entry(&self) -> Vec<u8>;
}

impl<Code: Cacheable> Live for Code {
    fn to_entry(&self) -> Vec<u8> {
        entry::serialize(&(self.save(AnyKernel::save_with_code), self.probes()))
    }
}

/// The code for `inputs`, and whether `cache` had it. None if `flags` forbid compiling it. `known`
/// is that code, if the caller has it already.
pub(super) fn get_or_compile<Code: Cacheable>(
    cache: Option<&PipelineCache>,
    inputs: &Code::Inputs,
    known: Option<Arc<Code>>,
    Compilation { codegen, checks }: Compilation,
    flags: vk::PipelineCreateFlags,
) -> Result<Option<(Arc<Code>, bool)>> {
    let _float_state = FloatState::enter();
    let key = LazyCell::new(|| codegen.cpu.key().with(&(Code::KIND, inputs, checks.in_code())));
    let slot = cache.and_then(|cache| cache.0.lock().unwrap().get(&key).cloned());
    let CachedCode { live, entry } = slot.unwrap_or_default();
    if let Some(code) = live.and_then(|live| (live as Arc<dyn Any + Send + Sync>).downcast().ok()) {
        return Ok(Some((for_another_pipeline(code, known), true)));
    }
    let given = entry.filter(|_| !codegen.tools.any()).and_then(|it| entry::deserialize(&it));
    let is_hit = given.is_some();
    let saved = given.or_else(|| codegen.disk.filter(|_| known.is_none())?.load(&key));
    let code = match (known, saved) {
        (Some(code), _) => code,
        (_, Some((saved, probes))) => {
            Arc::new(Code::restore(&saved, inputs, codegen)?.with_probes(probes))
        }
        _ if flags.contains(vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) => {
            return Ok(None);
        }
        _ => Arc::new(Code::compile(inputs, codegen, checks).inspect(|code| {
            if let Some(disk) = codegen.disk {
                disk.store(&key, &(code.save(AnyKernel::save_ir), code.probes()));
            }
        })?),
    };
    if let Some(cache) = cache {
        cache.add(*key, CachedCode { live: Some(code.clone()), entry: None });
    }
    Ok(Some((code, is_hit)))
}

/// Reports name the pipeline, so each has probes of its own. Those of `known` are its own.
fn for_another_pipeline<Code: Cacheable>(code: Arc<Code>, known: Option<Arc<Code>>) -> Arc<Code> {
    let Some(probes) = code.probes() else { return code };
    known.unwrap_or_else(|| Arc::new(Code::clone(&code).with_probes(Some(probes.unnamed()))))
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

    /// Gives every pipeline an entry. With `renews`, one that has gained machine code gets a new
    /// one. Other threads can use the cache meanwhile.
    fn save_live(&self, renews: bool) {
        for (key, CachedCode { live, entry }) in self.slots() {
            let Some(live) = live.filter(|_| renews || entry.is_none()) else { continue };
            let new = live.to_entry();
            // The old one may have code that this process has not loaded.
            if entry.is_none_or(|old| old.len() < new.len()) {
                self.0.lock().unwrap().entry(key).or_default().entry = Some(new.into());
            }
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
        cache.save_live(data.wants_only_size());
    }
    let slots = cache.slots().into_iter();
    let secret = LazyCell::new(|| sealing_secret(&device));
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
