//! What kind of data a file holds, by its name or else by its contents.

use std::path::Path;

use anyhow::{Result, bail};

use super::table::Table;
use crate::files;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Raw,
    Npy,
    Png,
    Json,
    Csv,
    Tsv,
    Txt,
}

const NAMES: [(&str, Kind); 8] = [
    ("raw", Kind::Raw),
    ("bin", Kind::Raw),
    ("npy", Kind::Npy),
    ("png", Kind::Png),
    ("json", Kind::Json),
    ("csv", Kind::Csv),
    ("tsv", Kind::Tsv),
    ("txt", Kind::Txt),
];

/// Extensions that promise a format, so that raw bytes are never what is meant.
const FOREIGN: &str = "7z avif bmp bz2 dds exr gif gz h5 hdf5 hdr jpeg jpg jsonl ktx ktx2 mat npz \
    obj ods parquet pbm pfm pgm pkl ply ppm pt safetensors tga tif tiff wav webp xls xlsx xml xz \
    yaml yml zip zst";

/// How much of a file must look like text before the rest is looked at.
const SAMPLE_BYTES: usize = 4096;

impl Kind {
    /// Parses `FILE` or `KIND:FILE`. The kind is `None` if the name does not tell.
    pub fn of_name(text: &str) -> Result<(Option<Kind>, &Path)> {
        let named = |name: &str| NAMES.into_iter().find(|it| it.0 == name).map(|it| it.1);
        if let Some((Some(kind), path)) = text.split_once(':').map(|(a, b)| (named(a), b)) {
            return Ok((Some(kind), Path::new(path)));
        }
        let extension = files::extension(Path::new(text));
        if FOREIGN.split(' ').any(|foreign| foreign == extension) {
            bail!(
                "{text}: .{extension} files are not supported; use .npy, .png, .csv or .json, or \
                 write raw:{text} for bare bytes"
            );
        }
        Ok((named(&extension), Path::new(text)))
    }

    /// Text that is not numbers counts as text, so that it gets an error rather than being misread.
    pub fn of_contents(bytes: &[u8]) -> Kind {
        let is_plain = |text: &str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
        match bytes {
            _ if bytes.starts_with(b"\x93NUMPY") => return Kind::Npy,
            _ if bytes.starts_with(b"\x89PNG\r\n") => return Kind::Png,
            _ if !is_plain(&files::decode(&bytes[..bytes.len().min(SAMPLE_BYTES)])) => {
                return Kind::Raw;
            }
            _ => {}
        }
        // A few floats may be printable by chance: 0.7 is `333?`.
        let text = files::decode(bytes);
        let is_words = !text.contains('\u{fffd}') && text.contains(['\n', '\t', ' ', ',', ';']);
        let is_numbers = || Table::read(&text, false).is_ok_and(|table| !table.is_empty());
        match is_plain(&text) {
            true if text.trim_start().starts_with(['[', '{']) && text.contains("\":") => Kind::Json,
            true if is_words || is_numbers() => Kind::Txt,
            _ => Kind::Raw,
        }
    }
}
