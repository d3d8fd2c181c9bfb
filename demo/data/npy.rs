//! NumPy's `.npy` files, of plain or structured arrays.

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, Field, NpyHeader, Order, TypeChar, WriterBuilder};

use super::Shape;
use crate::scalar::{Kind, Number, Scalar};

/// A file's scalars, seen as one list in C order.
pub struct Array {
    pub dimensions: Vec<usize>,
    fortran_order: bool,
    item: Item,
    data: Vec<u8>,
}

#[derive(Default)]
struct Item {
    size: usize,
    scalars: Vec<Stored>,
}

struct Stored {
    offset: usize,
    scalar: Scalar,
    big_endian: bool,
}

/// The limit on one item of a structured array.
const MAX_ITEM_BYTES: usize = 1 << 26;
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// Enough for records five deep.
const MAX_HEADER_DEPTH: usize = 12;

impl Array {
    pub fn read(mut file: Vec<u8>) -> Result<Array> {
        check_header(&file)?;
        let mut rest = &file[..];
        let header = NpyHeader::from_reader(&mut rest).context("not a NumPy file")?;
        let data_bytes = rest.len();
        let dtype = header.dtype();
        let mut item = Item::default();
        ensure!(!dtype.uses_pickled_array(), "an array of Python objects cannot be read");
        let fits = dtype.num_bytes().is_some_and(|size| size <= MAX_ITEM_BYTES);
        ensure!(fits, "an item is larger than the limit of {MAX_ITEM_BYTES} bytes");
        item.append(&dtype)?;
        let dimensions: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
        let size = dimensions.iter().fold(item.size, |size, &length| size.saturating_mul(length));
        ensure!(size == data_bytes, "its header promises {size} bytes, but {data_bytes} follow");
        file.drain(..file.len() - data_bytes);
        Ok(Array { dimensions, fortran_order: header.order() == Order::Fortran, item, data: file })
    }

    pub fn scalars(&self) -> usize {
        self.data.len().checked_div(self.item.size).unwrap_or(0) * self.item.scalars.len()
    }

    /// The type of its items, unless they are records.
    pub fn scalar(&self) -> Option<Scalar> {
        match &self.item.scalars[..] {
            [only] => Some(only.scalar),
            _ => None,
        }
    }

    pub fn get(&self, index: usize) -> Number {
        let each = self.item.scalars.len();
        let (mut position, stored) = (index / each, &self.item.scalars[index % each]);
        if self.fortran_order {
            let digits = self.dimensions.iter().rev();
            position = digits.fold((0, position), |(to, from), n| (to * n + from % n, from / n)).0;
        }
        let mut word = [0; 8];
        let word = &mut word[..stored.scalar.bytes];
        word.copy_from_slice(&self.data[position * self.item.size + stored.offset..][..word.len()]);
        if stored.big_endian {
            word.reverse();
        }
        stored.scalar.load(word)
    }
}

/// Bounds the work of npyz's parser, whose time is exponential in the depth of brackets.
fn check_header(file: &[u8]) -> Result<()> {
    let (length, rest) = match *file.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => bail!("not a NumPy file"),
    };
    ensure!(length as usize <= MAX_HEADER_BYTES, "its header is over {MAX_HEADER_BYTES} bytes");
    let (mut depth, mut quote) = (0_usize, None);
    let mut header = rest.iter().take(length as usize);
    while let Some(&byte) = header.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = header.next(),
            (Some(open), _) if byte == open => quote = None,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        ensure!(depth <= MAX_HEADER_DEPTH, "its header nests more than {MAX_HEADER_DEPTH} deep");
    }
    Ok(())
}

impl Item {
    fn append(&mut self, dtype: &DType) -> Result<()> {
        match dtype {
            DType::Record(fields) => fields.iter().try_for_each(|field| self.append(&field.dtype)),
            DType::Array(..) if dtype.num_bytes() == Some(0) => Ok(()),
            DType::Array(length, element) => (0..*length).try_for_each(|_| self.append(element)),
            DType::Plain(plain) => {
                let bytes = plain.size_field() as usize;
                let scalar = match plain.type_char() {
                    TypeChar::Int => Scalar::new(Kind::Signed, 8 * bytes),
                    TypeChar::Uint | TypeChar::Bool => Scalar::new(Kind::Unsigned, 8 * bytes),
                    TypeChar::Float => Scalar::new(Kind::Float, 8 * bytes),
                    // The padding of an aligned record.
                    TypeChar::RawData => {
                        self.size += bytes;
                        return Ok(());
                    }
                    _ => None,
                };
                let Some(scalar) = scalar else {
                    bail!("no shader type matches the dtype {plain}")
                };
                let big_endian = plain.endianness() == Endianness::Big;
                self.scalars.push(Stored { offset: self.size, scalar, big_endian });
                self.size += bytes;
                Ok(())
            }
        }
    }
}

/// Encodes a value without its padding. Structs become records.
/// `dimensions` replaces those of the type if it has as many items.
pub fn encode(shape: &Shape, bytes: &[u8], dimensions: Option<&[usize]>) -> Result<Vec<u8>> {
    let (mut item, mut lengths) = (shape.unwrapped(), Vec::new());
    while let Shape::Array { element, length, .. } = item {
        lengths.push(length.unwrap_or(0));
        item = element;
    }
    let items = |lengths: &[usize]| lengths.iter().product::<usize>();
    let lengths = dimensions.filter(|given| items(given) == items(&lengths)).unwrap_or(&lengths);
    let lengths: Vec<_> = lengths.iter().map(|&length| length as u64).collect();
    let mut file = Vec::new();
    let options = npyz::WriteOptions::new_header_only().dtype(dtype(item)?).shape(&lengths);
    options.writer(&mut file).write_header_only()?;
    shape.try_for_each(0, &mut |offset, scalar| {
        file.extend_from_slice(&bytes[offset..][..scalar.bytes]);
        anyhow::Ok(())
    })?;
    Ok(file)
}

fn dtype(shape: &Shape) -> Result<DType> {
    Ok(match shape {
        Shape::Scalar(Scalar { kind, bytes }) => {
            let order = if *bytes == 1 { '|' } else { '<' };
            DType::Plain(format!("{order}{}{bytes}", kind.letter()).parse()?)
        }
        Shape::Array { element, length, .. } => {
            DType::Array(length.unwrap_or(0) as u64, Box::new(dtype(element)?))
        }
        Shape::Struct(members) => {
            let fields = members.iter().map(|member| {
                // The name goes into a Python literal.
                let name = member.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                Ok(Field { name, dtype: dtype(&member.shape)? })
            });
            DType::Record(fields.collect::<Result<_>>()?)
        }
    })
}
