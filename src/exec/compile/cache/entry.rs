//! The bytes of an entry: a value in postcard's format, then a message authentication code.
//!
//! An entry becomes machine code, so nothing in it is looked at until the code shows that it was
//! made with the user's secret. That also covers its key, and so the shader, the CPU and the build.

#![forbid(unsafe_code)]

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Key, Secret};

/// Most values are shorter.
const USUAL_BYTES: usize = 8 << 10;

pub fn serialize(value: &impl Serialize) -> Vec<u8> {
    let bytes = Bytes(Vec::with_capacity(USUAL_BYTES));
    postcard::serialize_with_flavor(value, bytes).expect("entries are plain data")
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

/// Postcard's own vector calls `memcpy` for each number, though nearly all take a byte or two.
struct Bytes(Vec<u8>);

impl Flavor for Bytes {
    type Output = Vec<u8>;

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [only] => self.0.push(only),
            [low, high] => self.0.extend([low, high]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}
