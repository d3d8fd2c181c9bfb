//! Which windows have a swapchain. Vulkan allows each only one that is not retired, whichever
//! surface, device or instance it comes through.

use std::collections::BTreeSet;

use crate::host::fork::StaticMutex;
use crate::icd::error::{Error, Result};

static CLAIMED: StaticMutex<BTreeSet<NativeWindow>> = StaticMutex::new(BTreeSet::new());

/// Equal for all surfaces of one window.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum NativeWindow {
    X11 {
        server: ServerIdentity,
        id: u32,
    },
    /// The address of its `wl_surface`.
    Wayland(usize),
    /// Each such surface is a window of its own.
    Headless(usize),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerIdentity {
    Address(Vec<u8>),
    Connection(usize),
}

/// Keeps other swapchains from a window until it is dropped.
pub struct Claim(NativeWindow);

impl Claim {
    pub fn new(window: NativeWindow) -> Result<Self> {
        let is_free = CLAIMED.lock().insert(window.clone());
        if is_free { Ok(Self(window)) } else { Err(Error::WindowInUse) }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().remove(&self.0);
    }
}
