//! What `vkGetShaderBinaryDataEXT` gives: a shader's source, so that no code comes from a program's bytes.

use super::shader::Source;

/// `shaderBinaryVersion`. Every later driver must read what an earlier one has written.
pub const VERSION: u32 = 1;

/// It is the hash of the rest, and then the version and the source in postcard's format.
pub fn write(source: &Source) -> Vec<u8> {
    let contents = postcard::to_allocvec(&(VERSION, source)).expect("a source is plain data");
    [blake3::hash(&contents).as_bytes(), &contents[..]].concat()
}

pub fn read(binary: &[u8]) -> Option<Source> {
    let (_, contents) =
        binary.split_first_chunk().filter(|(hash, contents)| blake3::hash(contents) == **hash)?;
    let (version, source): (u32, Source) = postcard::from_bytes(contents).ok()?;
    (version == VERSION).then_some(source)
}
