//! What is particular to the operating system and the process that the driver is a guest in.

pub mod avx2;
pub mod bits;
pub mod build_id;
pub mod clock;
pub mod code;
pub mod cpu_features;
pub mod environment;
mod float_state;
pub mod fork;
pub mod lanes;
pub mod memory;
pub mod moment;
pub mod prefetch;
pub mod private_files;
pub mod process;
pub mod quick_clock;
pub mod room;
pub mod sigpipe;
pub mod stop;
pub mod stopwatch;
pub mod thread;
pub mod wakeup;

pub use float_state::FloatState;
pub use thread::Thread;
pub use wakeup::Wakeup;
