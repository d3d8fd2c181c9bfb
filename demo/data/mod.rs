//! The contents of buffers and images, to and from the forms in which users keep them.

pub mod literal;
pub mod mesh;
pub mod npy;
pub mod picture;
pub mod print;
mod shape;
pub mod texels;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::scalar::Number;
use crate::vulkan::MAX_BUFFER_BYTES;
pub use shape::Shape;

/// Contents as the user gave them, not yet laid out.
pub enum Data {
    /// With this many elements in the run-time array.
    Zeros(Option<usize>),
    Numbers(Vec<Number>),
    Npy(npy::Array),
    Raw(Vec<u8>),
}

impl Data {
    /// Reads `zeros`, `zeros:N`, `@FILE` or a list of numbers.
    pub fn read(text: &str) -> Result<Data> {
        if let Some(path) = text.strip_prefix('@') {
            return Data::read_file(Path::new(path));
        }
        if text == "zeros" {
            return Ok(Data::Zeros(None));
        }
        if let Some(count) = text.strip_prefix("zeros:") {
            let count = count.parse().ok().with_context(|| format!("`{count}` is not a count"))?;
            return Ok(Data::Zeros(Some(count)));
        }
        match literal::numbers(text) {
            Err(_) if Path::new(text).is_file() => bail!("to read a file, write @{text}"),
            numbers => numbers.map(Data::Numbers),
        }
    }

    fn read_file(path: &Path) -> Result<Data> {
        let name = || path.display().to_string();
        let extension = files::extension(path);
        if matches!(extension.as_str(), "txt" | "csv" | "tsv" | "json") {
            return literal::numbers(&files::read_text(path)?)
                .map(Data::Numbers)
                .with_context(name);
        }
        // These would pass for raw bytes, which is never what is meant.
        ensure!(!matches!(extension.as_str(), "npz" | "png"), "{}: save it as .npy", name());
        let bytes = files::read(path, MAX_BUFFER_BYTES as u64)?;
        if extension == "npy" {
            return npy::Array::read(bytes).map(Data::Npy).with_context(name);
        }
        Ok(Data::Raw(bytes))
    }

    /// Lays the data out as `shape`, whose run-time array takes its length from the data.
    pub fn lay_out(self, shape: &Shape) -> Result<Vec<u8>> {
        match self {
            Data::Zeros(Some(length)) if shape.is_open() => zeros(&shape.with_length(length)),
            Data::Zeros(None) if !shape.is_open() => zeros(shape),
            Data::Zeros(None) => bail!("its array has no fixed length, so write zeros:N"),
            Data::Zeros(Some(_)) => bail!("its size is fixed, so write just `zeros`"),
            Data::Numbers(numbers) => store(shape, numbers.len(), |index| numbers[index]),
            Data::Npy(array) => store(shape, array.scalars(), |index| array.get(index)),
            Data::Raw(mut bytes) => {
                if shape.is_open() {
                    fit(shape, bytes.len(), Shape::size, "bytes")?;
                    return Ok(bytes);
                }
                // A struct written from C ends with its padding.
                let (size, found) = (shape.size(), bytes.len());
                let fits = (size..=size.next_multiple_of(16)).contains(&found);
                ensure!(fits, "expected {size} bytes, found {found}");
                bytes.truncate(size);
                Ok(bytes)
            }
        }
    }
}

pub fn zeros(shape: &Shape) -> Result<Vec<u8>> {
    let size = shape.size();
    ensure!(size <= MAX_BUFFER_BYTES, "a buffer holds at most {MAX_BUFFER_BYTES} bytes");
    ensure!(shape.scalars() <= size, "the parts of its type overlap");
    Ok(vec![0; size])
}

fn store(shape: &Shape, count: usize, value: impl Fn(usize) -> Number) -> Result<Vec<u8>> {
    let shape = fit(shape, count, Shape::scalars, "values")?;
    let mut bytes = zeros(&shape)?;
    let mut index = 0;
    shape.try_for_each(0, &mut |offset, scalar| {
        let admitted = scalar.admit(value(index)).with_context(|| format!("at index {index}"))?;
        scalar.store(admitted, &mut bytes[offset..]);
        index += 1;
        anyhow::Ok(())
    })?;
    Ok(bytes)
}

/// Gives the run-time array the length at which the shape measures exactly `found`.
fn fit(shape: &Shape, found: usize, measure: fn(&Shape) -> usize, unit: &str) -> Result<Shape> {
    let fitted = shape.within(found, measure);
    let (fixed, each) = shape.growth(measure);
    match (fixed, each) {
        _ if measure(&fitted) == found => Ok(fitted),
        (_, 0) => bail!("expected {fixed} {unit}, found {found}"),
        (0, _) => bail!("expected {each} {unit} for each element, found {found} in all"),
        _ => {
            bail!("expected {fixed} {unit} and then {each} for each element, found {found} in all")
        }
    }
}
