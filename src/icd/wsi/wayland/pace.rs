//! Follows the compositor's frame callbacks, which say when it has shown the latest image.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wayland_client::protocol::wl_callback::WlCallback;
use wayland_client::protocol::wl_surface::{Request, WlSurface};

use super::compositor::{Events, Result, create};

/// A hidden window gets no callback, so an image counts as shown after this long.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Pace(Arc<Mutex<PaceState>>);

#[derive(Default)]
struct PaceState {
    /// While a callback is to come, when the latest image was committed.
    committed: Option<Instant>,
    callbacks: u64,
}

impl Pace {
    /// Comes before each commit. One callback serves all until it comes, so none pile up.
    pub fn watch(&self, surface: &WlSurface) -> Result<()> {
        if self.0.lock().unwrap().committed.replace(Instant::now()).is_some() {
            return Ok(());
        }
        let state = self.0.clone();
        let done = move |_| {
            let mut state = state.lock().unwrap();
            *state = PaceState { committed: None, callbacks: state.callbacks + 1 };
        };
        create::<_, WlCallback>(surface, Request::Frame {}, done).map(drop)
    }

    /// Waits until the latest image has been shown, and returns whether that came in time.
    pub fn wait(&self, events: &Events, timeout: Duration) -> Result<bool> {
        let PaceState { committed: Some(committed), callbacks } = *self.0.lock().unwrap() else {
            return Ok(true);
        };
        let left = PATIENCE.saturating_sub(committed.elapsed());
        let has_come = || self.0.lock().unwrap().callbacks > callbacks;
        Ok(events.wait_until(timeout.min(left), &has_come)? || left <= timeout)
    }
}
