//! The bytes of an entry: a value in postcard's format, then a checksum.
//!
//! The checksum is keyed, so it also fails for an entry of another shader, CPU or build. It is no
//! signature: whoever can write an entry can run code in the process that reads it.

#![forbid(unsafe_code)]

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Key;

pub fn encode(key: &Key, value: &impl Serialize) -> Vec<u8> {
    seal(key, serialize(value))
}

pub(super) fn serialize(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("entries are plain data")
}

/// The value that was encoded under `key`, and `None` for any other bytes.
pub fn decode<T: DeserializeOwned>(key: &Key, entry: &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(contents(key, entry)?).ok()?;
    rest.is_empty().then_some(value)
}

/// Makes an entry of bytes that are in postcard's format already.
pub fn seal(key: &Key, mut contents: Vec<u8>) -> Vec<u8> {
    contents.extend(checksum(key, &contents));
    contents
}

/// The inverse of [`seal`].
pub fn contents<'a>(key: &Key, entry: &'a [u8]) -> Option<&'a [u8]> {
    let (contents, stored) = entry.split_last_chunk()?;
    (*stored == checksum(key, contents)).then_some(contents)
}

fn checksum(key: &Key, contents: &[u8]) -> [u8; blake3::OUT_LEN] {
    // The tag keeps it apart from the keys that derive from this one.
    *key.with(&("checksum", contents)).as_bytes()
}
