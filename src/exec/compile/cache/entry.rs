//! The bytes of an entry: a value in postcard's format, then a message authentication code.
//!
//! An entry becomes machine code, so nothing in it is looked at until the code shows that it was
//! made with the user's secret. That also covers its key, and so the shader, the CPU and the build.

#![forbid(unsafe_code)]

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Key, Secret};

pub fn serialize(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("entries are plain data")
}

/// The value in what [`serialize`] or [`open`] has given.
pub fn deserialize<T: DeserializeOwned>(contents: &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(contents).ok()?;
    rest.is_empty().then_some(value)
}

pub fn seal(secret: &Secret, key: &Key, contents: &[u8]) -> Vec<u8> {
    [contents, authentication(secret, key, contents).as_bytes()].concat()
}

/// The contents that were sealed with this secret and key, and `None` for any other bytes.
pub fn open<'a>(secret: &Secret, key: &Key, entry: &'a [u8]) -> Option<&'a [u8]> {
    let (contents, stored) = entry.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    // A `Hash` is compared in constant time.
    (authentication(secret, key, contents) == *stored).then_some(contents)
}

fn authentication(secret: &Secret, key: &Key, contents: &[u8]) -> blake3::Hash {
    blake3::Hasher::new_keyed(&secret.0).update(key.as_bytes()).update(contents).finalize()
}
