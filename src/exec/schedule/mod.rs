//! Spreads work over the threads.

mod dispatch;
mod pace;
mod pool;
mod scratch;

pub use dispatch::{dispatch, workgroups};
pub use pace::Pace;
pub use pool::{Cores, Pool};
pub use scratch::Scratch;
