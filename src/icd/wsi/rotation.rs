//! Where each image of a swapchain is: available, with the application, or queued to be shown.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::SurfaceError;
use crate::icd::error::{Error, Result};

/// What a swapchain shares with its queued images.
pub struct Rotation {
    state: Mutex<State>,
    /// Notified when an image stops being queued.
    returned: Condvar,
}

#[derive(Default)]
pub struct State {
    /// In the order in which the application will get them.
    pub available: VecDeque<u32>,
    pub queued: Vec<u32>,
    /// The id of the latest presentation that had one, and is over.
    pub present_id: u64,
    /// Why an image could not be shown. The call that presented it may have returned long before.
    pub failure: Option<SurfaceError>,
}

/// An image's place among the queued ones. Dropping it makes the image available.
pub struct Turn {
    rotation: Arc<Rotation>,
    index: u32,
}

impl Rotation {
    pub fn new(images: u32) -> Self {
        let state = State { available: (0..images).collect(), ..State::default() };
        Self { state: Mutex::new(state), returned: Condvar::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Waits for queued images to return, while `is_waiting`. They do even if the device is lost.
    pub fn wait_while(&self, timeout: Duration, is_waiting: impl Fn(&State) -> bool) {
        drop(self.returned.wait_timeout_while(self.state(), timeout, |state| is_waiting(state)));
    }

    /// Takes an image from the application, to be shown.
    pub fn queue(self: &Arc<Self>, index: u32) -> Result<Turn> {
        self.state_if_acquired(index)?.queued.push(index);
        Ok(Turn { rotation: self.clone(), index })
    }

    /// Takes an image from the application, unseen.
    pub fn release(&self, index: u32) -> Result<()> {
        self.state_if_acquired(index)?.available.push_back(index);
        Ok(())
    }

    pub fn check_for_failure(&self) -> Result<()> {
        self.state().failure.clone().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn state_if_acquired(&self, index: u32) -> Result<MutexGuard<'_, State>> {
        let state = self.state();
        if state.available.contains(&index) || state.queued.contains(&index) {
            return Err(Error::Usage("the swapchain's image has not been acquired"));
        }
        Ok(state)
    }
}

impl Turn {
    pub fn record(&self, present_id: u64, outcome: Result<(), SurfaceError>) {
        let mut state = self.rotation.state();
        state.present_id = state.present_id.max(present_id);
        state.failure = state.failure.take().or(outcome.err());
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = self.rotation.state();
        state.queued.retain(|&index| index != self.index);
        state.available.push_back(self.index);
        drop(state);
        self.rotation.returned.notify_all();
    }
}
