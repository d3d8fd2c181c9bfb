//! Spreads work over the threads: `graph` says what may run, and the pool runs it.
//!
//! | File | Its job |
//! |---|---|
//! | `pool` | The process's workers, and whom to wake |
//! | `crew` | One queue's tasks, and the thread that serves only those |
//! | `task` | A loop, which workers split and steal |
//! | `seat` | Where a thread shows what it is doing, and sleeps |
//! | `actor` | State that is advanced by whichever thread has news for it |
//! | `interleavings` | The five above under loom |
//! | `share` | Jobs that one item hands out, and waits for |
//! | `graph`, `footprint` | Which commands wait for which |

mod actor;
mod crew;
mod footprint;
mod graph;
#[cfg(test)]
mod interleavings;
mod pace;
mod pool;
mod scratch;
mod seat;
mod share;
mod sync;
mod task;
#[cfg(test)]
mod tests;

pub use actor::Actor;
pub use crew::{Crew, Worker};
pub use footprint::{Footprint, Overlap};
pub use graph::{Breadth, Demand, Graph, NodeId, Stage, Stages};
pub use pace::Pace;
pub use pool::{Cores, Pool};
pub use scratch::Scratch;
pub use task::{BATCH_COST, Done, Loop, Panic, Work};
