//! The host's memory: how much there is, blocks of it, and their pages.

mod block;
pub mod huge_pages;
pub mod limits;
mod lookout;
mod region;
mod shared;
mod spares;
mod views;
mod zeros;

pub use block::{BLOCK_ALIGNMENT, LASTING_MAPPED_BYTES, MemoryBlock};
pub use lookout::Lookout;
pub use region::Region;
pub use shared::{Reservation, SharedPages};
pub use spares::Spares;
pub use views::{Readable, Writable};
pub use zeros::{Zeros, resident_pages};
