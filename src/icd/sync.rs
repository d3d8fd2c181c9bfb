//! Fences, events and semaphores. Each is an atomic; all waiting goes through `Progress`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use ash::vk;

use super::device::Device;
use super::error::Result;
use super::ffi::{Allocator, Count, Object, Objects, Out, Ref, Shared, Unused, Valid, members};

/// The state of a fence or an event.
pub struct Flag(AtomicBool);

impl From<bool> for Flag {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl Flag {
    pub fn get(&self) -> bool {
        self.0.load(Acquire)
    }

    pub fn set(&self, value: bool) {
        self.0.store(value, Release);
    }
}

pub struct Fence {
    pub signaled: Flag,
}

impl Object for Fence {
    type Handle = vk::Fence;
}

pub fn create_fence(
    _: Ref<Device>,
    info: Valid<vk::FenceCreateInfo>,
    _: Allocator,
    out: Out<vk::Fence>,
) -> Result<()> {
    out.create(Fence {
        signaled: Flag(info.flags.contains(vk::FenceCreateFlags::SIGNALED).into()),
    });
    Ok(())
}

pub fn reset_fences(_: Ref<Device>, _: Count, fences: Objects<Fence>) -> Result<()> {
    fences.iter().for_each(|fence| fence.signaled.set(false));
    Ok(())
}

pub fn get_fence_status(device: Ref<Device>, fence: Ref<Fence>) -> vk::Result {
    device.progress.status(fence.signaled.get(), vk::Result::NOT_READY)
}

pub fn wait_for_fences(
    device: Ref<Device>,
    _: Count,
    fences: Objects<Fence>,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    let signaled = || fences.iter().map(|fence| fence.signaled.get());
    device.progress.wait(timeout, || is_met(all != vk::FALSE, signaled()))
}

fn is_met(all: bool, mut conditions: impl Iterator<Item = bool>) -> bool {
    if all { conditions.all(|met| met) } else { conditions.any(|met| met) }
}

pub struct Event {
    pub signaled: Flag,
}

impl Object for Event {
    type Handle = vk::Event;
}

pub fn create_event(
    _: Ref<Device>,
    _: Unused<*const vk::EventCreateInfo>,
    _: Allocator,
    out: Out<vk::Event>,
) -> Result<()> {
    out.create(Event { signaled: Flag(false.into()) });
    Ok(())
}

pub fn get_event_status(device: Ref<Device>, event: Ref<Event>) -> vk::Result {
    match device.progress.status(event.signaled.get(), vk::Result::EVENT_RESET) {
        vk::Result::SUCCESS => vk::Result::EVENT_SET,
        other => other,
    }
}

pub fn set_event(device: Ref<Device>, event: Ref<Event>) -> Result<()> {
    event.signaled.set(true);
    device.progress.notify();
    Ok(())
}

pub fn reset_event(_: Ref<Device>, event: Ref<Event>) -> Result<()> {
    event.signaled.set(false);
    Ok(())
}

/// A timeline. A binary semaphore is one too, whose values the driver chooses: each signal gets the
/// next, and a wait is for the signal that was submitted last.
pub struct Semaphore {
    value: AtomicU64,
    /// For a binary semaphore, how many signals have been submitted.
    binary_signals: Option<AtomicU64>,
}

impl Object for Semaphore {
    type Handle = vk::Semaphore;
}

impl Semaphore {
    fn has_reached(&self, value: u64) -> bool {
        self.value.load(Acquire) >= value
    }

    fn signal(&self, value: u64) {
        self.value.fetch_max(value, Release);
    }
}

/// A value of a semaphore, which a batch waits for or signals.
pub struct TimePoint {
    pub semaphore: Shared<Semaphore>,
    pub value: u64,
}

impl TimePoint {
    /// To be called once, when the wait is accepted.
    pub fn submit_wait(&mut self) {
        if let Some(signals) = &self.semaphore.binary_signals {
            self.value = signals.load(Relaxed);
        }
    }

    /// To be called once, when the signal is accepted.
    pub fn submit_signal(&mut self) {
        if let Some(signals) = &self.semaphore.binary_signals {
            self.value = signals.fetch_add(1, Relaxed) + 1;
        }
    }

    /// Whether a wait that is submitted now would be over at once.
    pub fn would_be_reached(&self) -> bool {
        let signals = self.semaphore.binary_signals.as_ref();
        self.semaphore.has_reached(signals.map_or(self.value, |signals| signals.load(Relaxed)))
    }

    pub fn is_reached(&self) -> bool {
        self.semaphore.has_reached(self.value)
    }

    pub fn signal(&self) {
        self.semaphore.signal(self.value);
    }
}

members! {
    vk::SemaphoreWaitInfo<'a> {
        semaphores: Objects<'a, Semaphore> = p_semaphores[semaphore_count],
        values: &'a [u64] = p_values[semaphore_count],
    }
    vk::SemaphoreSignalInfo<'a> { semaphore: Ref<'a, Semaphore> = semaphore }
}

pub fn create_semaphore(
    _: Ref<Device>,
    info: Valid<vk::SemaphoreCreateInfo>,
    _: Allocator,
    out: Out<vk::Semaphore>,
) -> Result<()> {
    let kind = info.next::<vk::SemaphoreTypeCreateInfo>();
    out.create(match kind.filter(|kind| kind.semaphore_type == vk::SemaphoreType::TIMELINE) {
        Some(timeline) => Semaphore { value: timeline.initial_value.into(), binary_signals: None },
        None => Semaphore { value: 0.into(), binary_signals: Some(0.into()) },
    });
    Ok(())
}

pub fn get_semaphore_value(
    device: Ref<Device>,
    semaphore: Ref<Semaphore>,
    out: Out<u64>,
) -> vk::Result {
    out.set(semaphore.value.load(Acquire));
    device.progress.status(true, vk::Result::SUCCESS)
}

pub fn wait_semaphores(
    device: Ref<Device>,
    info: Valid<vk::SemaphoreWaitInfo>,
    timeout: u64,
) -> vk::Result {
    let all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    device.progress.wait(timeout, || {
        let points = info.semaphores().iter().zip(info.values());
        is_met(all, points.map(|(semaphore, &value)| semaphore.has_reached(value)))
    })
}

pub fn signal_semaphore(device: Ref<Device>, info: Valid<vk::SemaphoreSignalInfo>) -> Result<()> {
    info.semaphore().signal(info.value);
    device.progress.notify();
    Ok(())
}
