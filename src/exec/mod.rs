//! Compiling kernels and running work: the pool, dispatches and transfers.

mod block;
mod dispatch;
mod pending;
mod pool;
mod region;
mod scratch;
mod thread;
pub mod transfer;
mod wakeup;

pub use block::{BLOCK_ALIGNMENT, Block, OutOfMemory};
pub use dispatch::{dispatch, workgroups};
pub use pending::*;
pub use pool::Pool;
pub use region::Region;
pub use scratch::Scratch;
pub use thread::Thread;
pub use wakeup::Wakeup;
