//! Keeps what the compiler has made for later processes. A cache is disposable: an entry that is
//! damaged, stale or foreign is a miss, and one that cannot be written is left out.

mod disk;
pub mod entry;
mod key;
mod keyring;
mod ledger;
#[cfg(test)]
mod tests;

pub use disk::Disk;
pub use key::Key;
pub use keyring::{Keyring, Secret};
