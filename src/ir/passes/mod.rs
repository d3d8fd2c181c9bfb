//! Transformations of the IR. Each reads a function and writes a new one, which the writer
//! simplifies on the way.

mod accesses;
mod axes;
mod contract;
mod copies;
mod enclose;
mod forward_copies;
mod hoist;
mod lower;
mod pack;
mod private_rows;
mod promote;
mod refill;
mod reroll;
mod rewrite;
mod settle;
mod slice;
mod split_locals;
mod sweep;
#[cfg(test)]
mod tests;
mod unroll;
mod widen;

pub use accesses::improve_accesses;
pub use axes::choose_axes;
pub use contract::contract;
pub use copies::shorten_copies;
pub use hoist::hoist_lookups;
pub use lower::{Native, lower};
pub use pack::pack_workgroups;
pub use private_rows::make_private_rows;
pub use promote::promote;
pub use refill::refill_lanes;
pub use rewrite::{Rewriter, rewrite, splice};
pub use settle::settle;
pub use slice::slice_subgroups;
pub use split_locals::split_locals;
pub use sweep::sweep;
pub use unroll::unroll;
pub use widen::widen_workgroups;
