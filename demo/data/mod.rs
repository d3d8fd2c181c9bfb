//! The contents of buffers and images, to and from the forms in which users keep them.

mod fit;
mod json;
pub mod kind;
pub mod literal;
pub mod mesh;
mod npy;
mod obj;
mod picture;
pub mod print;
pub mod save;
mod shape;
pub mod table;
pub mod texels;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::files::{self, Identity, MAX_SOURCE_BYTES};
use crate::memory;
use crate::scalar::Number;
use crate::vulkan::MAX_BUFFER_BYTES;
use kind::Kind;
use mesh::Mesh;
pub use shape::Shape;
use table::Table;

/// Contents as the user gave them, not yet laid out.
pub enum Data {
    /// With this many elements in the run-time array.
    Zeros(Option<usize>),
    Table(Table),
    Json(serde_json::Value),
    Npy(npy::Array),
    Png(Vec<u8>),
    Raw(Vec<u8>),
    /// It gives the positions of each triangle's corners.
    Mesh(Mesh),
}

/// The dimensions that data came with, which its outputs keep.
#[derive(Clone, Default)]
pub enum Dimensions {
    #[default]
    None,
    /// Only text keeps these.
    OfText(Vec<usize>),
    /// Of a NumPy array, or of an image's texels.
    OfArray(Vec<usize>),
}

impl Data {
    /// Reads `zeros`, `zeros:N`, `@FILE` or a list of numbers, and gives it to `then`. A failure
    /// of either names the file.
    pub fn read<T>(text: &str, then: impl FnOnce(Data) -> Result<T>) -> Result<T> {
        let Some(name) = text.strip_prefix('@') else { return then(Data::of_argument(text)?) };
        if files::extension(Path::new(name)) == "obj" && Kind::of_name(name).is_err() {
            return then(Data::Mesh(Mesh::read(Path::new(name))?)).with_context(|| name.to_owned());
        }
        let (named, path) = input_name(name)?;
        let is_text = matches!(named, Some(Kind::Json | Kind::Csv | Kind::Tsv | Kind::Txt));
        let limit = if is_text { MAX_SOURCE_BYTES } else { MAX_BUFFER_BYTES as u64 };
        let bytes = files::read(path, limit)?;
        let kind = named.unwrap_or_else(|| Kind::of_contents(&bytes));
        let data = Data::of_file(kind, bytes).map_err(|error| match named {
            None => anyhow::anyhow!("{error:#} (to take it as bare bytes, write @raw:{name})"),
            Some(_) => error,
        });
        data.and_then(then).with_context(|| path.display().to_string())
    }

    /// The file that [`Data::read`] reads for `text`.
    pub fn file(text: &str) -> Option<Identity> {
        Identity::at(input_name(text.strip_prefix('@')?).ok()?.1)
    }

    fn of_argument(text: &str) -> Result<Data> {
        if text == "zeros" {
            return Ok(Data::Zeros(None));
        }
        if let Some(count) = text.strip_prefix("zeros:") {
            let count = count.parse().ok().with_context(|| format!("`{count}` is not a count"))?;
            return Ok(Data::Zeros(Some(count)));
        }
        match Table::read(text, false) {
            Err(_) if Path::new(text).is_file() => bail!("to read a file, write @{text}"),
            table => table.map(Data::Table),
        }
    }

    pub fn of_file(kind: Kind, bytes: Vec<u8>) -> Result<Data> {
        let text = || {
            let fits = bytes.len() as u64 <= MAX_SOURCE_BYTES;
            ensure!(fits, "it is larger than the limit of {MAX_SOURCE_BYTES} bytes for text");
            Ok(files::decode(&bytes))
        };
        Ok(match kind {
            Kind::Raw => Data::Raw(bytes),
            Kind::Png => Data::Png(bytes),
            Kind::Npy => Data::Npy(npy::Array::read(bytes)?),
            Kind::Json => Data::Json(json::parse(&text()?)?),
            Kind::Csv | Kind::Tsv | Kind::Txt => {
                Data::Table(Table::read(&text()?, kind == Kind::Tsv)?)
            }
        })
    }

    /// Lays the data out as `shape`, whose run-time array takes its length from the data.
    pub fn lay_out(self, shape: &Shape) -> Result<(Vec<u8>, Dimensions)> {
        let of_text = |numbers: &[Number], dimensions: Vec<usize>| {
            fit::check_dimensions(&dimensions, shape)?;
            let bytes = store(shape, numbers.len(), |index| numbers[index])?;
            Ok((bytes, Dimensions::OfText(dimensions)))
        };
        let bytes = match self {
            Data::Zeros(Some(length)) if shape.is_open() => zeros(&shape.with_length(length))?,
            Data::Zeros(None) if !shape.is_open() => zeros(shape)?,
            Data::Zeros(None) => bail!("its array has no fixed length, so write zeros:N"),
            Data::Zeros(Some(_)) => bail!("its size is fixed, so write just `zeros`"),
            Data::Table(table) => {
                let (numbers, dimensions) = table.numbers(Some(shape))?;
                return of_text(&numbers, dimensions);
            }
            Data::Json(value) => {
                let (numbers, dimensions) = json::numbers(&value, Some(shape))?;
                return of_text(&numbers, dimensions);
            }
            Data::Npy(mut array) => {
                array.arrange_for(shape)?;
                let bytes = store(shape, array.scalars(), |index| array.get(index))?;
                return Ok((bytes, Dimensions::OfArray(array.dimensions)));
            }
            Data::Mesh(Mesh { positions, indices, .. }) => {
                fit::check_dimensions(&[indices.len() / 3, 3, 3], shape)?;
                let coordinate = |at: usize| positions[indices[at / 3] as usize][at % 3];
                store(shape, 3 * indices.len(), |at| Number::Float(coordinate(at).into()))?
            }
            Data::Png(_) => bail!("a picture fills an image; for a buffer, save it as .npy"),
            Data::Raw(bytes) => raw(shape, bytes)?,
        };
        Ok((bytes, Dimensions::None))
    }
}

fn input_name(name: &str) -> Result<(Option<Kind>, &Path)> {
    let (kind, path) = Kind::of_name(name)?;
    Ok((kind, if path == Path::new("-") { Path::new("/dev/stdin") } else { path }))
}

fn raw(shape: &Shape, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    if shape.is_open() {
        fit_length(shape, bytes.len(), Shape::size, "bytes")?;
        return Ok(bytes);
    }
    // A struct written from C ends with its padding.
    let (size, found) = (shape.size(), bytes.len());
    let fits = (size..=size.next_multiple_of(16)).contains(&found);
    ensure!(fits, "expected {size} bytes, found {found}");
    bytes.truncate(size);
    Ok(bytes)
}

pub fn zeros(shape: &Shape) -> Result<Vec<u8>> {
    let size = shape.size();
    ensure!(size <= MAX_BUFFER_BYTES, "a buffer holds at most {MAX_BUFFER_BYTES} bytes");
    ensure!(shape.scalars() <= size, "the parts of its type overlap");
    memory::zeros(size)
}

fn store(shape: &Shape, count: usize, value: impl Fn(usize) -> Number) -> Result<Vec<u8>> {
    let shape = fit_length(shape, count, Shape::scalars, "values")?;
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
fn fit_length(
    shape: &Shape,
    found: usize,
    measure: fn(&Shape) -> usize,
    unit: &str,
) -> Result<Shape> {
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
