//! What can be known about a promoted function before it is turned into vector code.

mod counted_loop;
mod divergence;
mod guesses;
mod linear;
mod presence;
mod ranges;
mod shapes;

pub use counted_loop::CountedLoop;
pub use divergence::{Divergence, Flow};
pub use guesses::{Guesses, Test, constant_divisor};
pub use presence::Presence;
pub use ranges::Ranges;
pub use shapes::{Scope, Shape, Shapes};
