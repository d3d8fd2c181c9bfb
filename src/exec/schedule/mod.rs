//! Spreads work over the threads.

mod dispatch;
mod pool;
mod scratch;

pub use dispatch::{dispatch, workgroups};
pub use pool::Pool;
pub use scratch::Scratch;
