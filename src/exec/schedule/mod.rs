//! Spreads work over the threads.

mod dispatch;
mod pool;
mod scratch;

pub use dispatch::{dispatch, workgroups};
pub use pool::{Cores, Pool};
pub use scratch::Scratch;
