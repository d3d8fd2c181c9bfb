//! What can be known about a promoted function before it is turned into vector code.

mod copies;
mod counted_loop;
mod divergence;
mod groups;
mod guesses;
mod linear;
mod plain_loop;
mod presence;
mod ranges;
mod repetitions;
mod shapes;
mod sums;

pub use copies::{Contents, CopiedLocal, copied_locals};
pub use counted_loop::CountedLoop;
pub use divergence::{Divergence, Flow};
pub use groups::{Groups, MAX_MEMBERS};
pub use guesses::{Guesses, Test, constant_divisor};
pub use plain_loop::PlainLoop;
pub use presence::Presence;
pub use ranges::Ranges;
pub use repetitions::{Node, Repetition, repetitions};
pub use shapes::{Scope, Shape, Shapes};
pub use sums::Sums;
