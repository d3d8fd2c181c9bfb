//! The names of entries.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::SystemTime;

use serde::Serialize;

use crate::host::build_id::build_id;
use crate::host::fork::Lazy;

/// A hash of all that an entry depends on, strong enough that two are never compared in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key([u8; Self::BYTES]);

impl Key {
    pub const BYTES: usize = blake3::OUT_LEN;

    /// The key of `inputs` in this build of the driver. Inputs of different types need a tag.
    pub fn of(inputs: &(impl Hash + ?Sized)) -> Self {
        static BUILD: Lazy<Key> = Lazy::new(|| {
            // A build that cannot be recognised shares nothing with other processes.
            let unique = || (std::process::id(), SystemTime::now());
            Key([0; _]).with(&build_id().ok_or_else(unique))
        });
        BUILD.with(inputs)
    }

    /// The key of what depends on all that this one does, and on `inputs`.
    pub fn with(&self, inputs: &(impl Hash + ?Sized)) -> Self {
        let mut hasher = Blake3(blake3::Hasher::new_keyed(&self.0));
        inputs.hash(&mut hasher);
        Self(hasher.0.finalize().into())
    }

    /// Like [`Self::with`], for a value that can be saved but not hashed.
    pub fn with_saved(&self, value: &impl Serialize) -> Self {
        self.with(&super::entry::serialize(value))
    }

    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8; Self::BYTES] {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

/// What `Hash` feeds a hasher is free of prefixes, so unequal values give it unequal bytes.
struct Blake3(blake3::Hasher);

impl Hasher for Blake3 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        bytemuck::cast::<[u8; Key::BYTES], [u64; 4]>(self.0.finalize().into())[0]
    }
}
