//! NumPy's `.npy` files, of plain or structured arrays.

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, Field, NpyHeader, Order, TypeChar, WriterBuilder};

use super::{Shape, fit, literal};
use crate::scalar::{Kind, Number, Scalar};

/// A file's scalars, seen as one list in C order.
pub struct Array {
    pub dimensions: Vec<usize>,
    fortran_order: bool,
    dtype: DType,
    item_bytes: usize,
    /// The scalars of one item.
    item: Vec<Stored>,
    data: Vec<u8>,
}

struct Stored {
    offset: usize,
    scalar: Scalar,
    big_endian: bool,
    is_boolean: bool,
}

/// The limit on one item of a structured array.
const MAX_ITEM_BYTES: usize = 1 << 26;
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// Enough for records five deep.
const MAX_HEADER_DEPTH: usize = 12;

impl Array {
    pub fn read(mut file: Vec<u8>) -> Result<Array> {
        let (header, start) = header(&file)?;
        let dtype = header.dtype();
        ensure!(!dtype.uses_pickled_array(), "an array of Python objects cannot be read");
        let item_bytes = dtype.num_bytes().filter(|&size| size <= MAX_ITEM_BYTES);
        let item_bytes = item_bytes.with_context(|| {
            format!("an item is larger than the limit of {MAX_ITEM_BYTES} bytes")
        })?;
        let mut item = Vec::new();
        gather(&dtype, 0, None, &mut item)?;
        let dimensions: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
        let size = dimensions.iter().fold(item_bytes, |size, &length| size.saturating_mul(length));
        let found = file.len() - start;
        ensure!(size == found, "its header promises {size} bytes, but {found} follow");
        file.drain(..start);
        let fortran_order = header.order() == Order::Fortran;
        Ok(Array { dimensions, fortran_order, dtype, item_bytes, item, data: file })
    }

    /// Puts the fields of its records in the order of `shape`, and checks its dimensions.
    pub fn arrange_for(&mut self, shape: &Shape) -> Result<()> {
        self.item.clear();
        let inner = gather(&self.dtype, 0, Some(shape), &mut self.item)?;
        fit::check_dimensions(&[&self.dimensions[..], &inner].concat(), shape)
    }

    pub fn scalars(&self) -> usize {
        self.data.len().checked_div(self.item_bytes).unwrap_or(0) * self.item.len()
    }

    /// The type of its items, unless they are records.
    pub fn scalar(&self) -> Option<Scalar> {
        match &self.item[..] {
            [only] => Some(only.scalar),
            _ => None,
        }
    }

    pub fn get(&self, index: usize) -> Number {
        let each = self.item.len();
        let (mut position, stored) = (index / each, &self.item[index % each]);
        if self.fortran_order {
            let digits = self.dimensions.iter().rev();
            position = digits.fold((0, position), |(to, from), n| (to * n + from % n, from / n)).0;
        }
        let mut word = [0; 8];
        let word = &mut word[..stored.scalar.bytes];
        word.copy_from_slice(
            &self.data[position * self.item_bytes + stored.offset..][..word.len()],
        );
        if stored.big_endian {
            word.reverse();
        }
        if stored.is_boolean { literal::boolean(word != [0]) } else { stored.scalar.load(word) }
    }
}

/// Also gives where the data starts.
fn header(file: &[u8]) -> Result<(NpyHeader, usize)> {
    const MAGIC: &[u8] = b"\x93NUMPY";
    let (version, length, rest) = match *file.strip_prefix(MAGIC).unwrap_or_default() {
        [1, _, a, b, ref rest @ ..] => (1, u32::from_le_bytes([a, b, 0, 0]), rest),
        [v @ (2 | 3), _, a, b, c, d, ref rest @ ..] => (v, u32::from_le_bytes([a, b, c, d]), rest),
        _ => bail!("not a NumPy file"),
    };
    ensure!(length as usize <= MAX_HEADER_BYTES, "its header is over {MAX_HEADER_BYTES} bytes");
    let (text, data) = rest.split_at_checked(length as usize).context("its header is cut short")?;
    check_depth(text)?;
    // Before version 3 it is Latin-1, but npyz takes every header for UTF-8.
    let text = match str::from_utf8(text) {
        Ok(text) if version == 3 => text.into(),
        _ => encoding_rs::mem::decode_latin1(text),
    };
    let recoded = [MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let header = NpyHeader::from_reader(&recoded[..]).context("not a NumPy file")?;
    Ok((header, file.len() - data.len()))
}

/// Bounds the work of npyz's parser, whose time is exponential in the depth of brackets.
fn check_depth(header: &[u8]) -> Result<()> {
    let (mut depth, mut quote) = (0_usize, None);
    let mut header = header.iter();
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

/// Adds the scalars of `dtype` in the order in which they fill `shape`, and gives their dimensions.
/// A record's scalars count as one.
fn gather(
    dtype: &DType,
    offset: usize,
    shape: Option<&Shape>,
    scalars: &mut Vec<Stored>,
) -> Result<Vec<usize>> {
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    match dtype {
        DType::Record(all) => {
            let (before, mut end, mut fields) = (scalars.len(), offset, Vec::new());
            for field in all {
                fields.extend((!is_padding(&field.dtype)).then_some((field, end)));
                end += size(&field.dtype);
            }
            let names: Vec<_> = fields.iter().map(|(field, _)| field.name.as_str()).collect();
            for (index, member) in fit::order_fields(&names, shape)? {
                let ((field, offset), start) = (fields[index], scalars.len());
                gather(&field.dtype, offset, member, scalars)
                    .and_then(|dimensions| {
                        let count = scalars.len() - start;
                        member.map_or(Ok(()), |member| fit::check_field(count, &dimensions, member))
                    })
                    .with_context(|| format!("field {}", field.name))?;
            }
            Ok(vec![scalars.len() - before])
        }
        DType::Array(..) if size(dtype) == 0 => Ok(vec![0]),
        DType::Array(length, element) => {
            let mut inner = Vec::new();
            for index in 0..*length as usize {
                inner = gather(element, offset + index * size(element), shape, scalars)?;
            }
            Ok([vec![*length as usize], inner].concat())
        }
        DType::Plain(plain) => {
            let kind = match plain.type_char() {
                TypeChar::Int => Some(Kind::Signed),
                TypeChar::Uint | TypeChar::Bool => Some(Kind::Unsigned),
                TypeChar::Float => Some(Kind::Float),
                _ => None,
            };
            let scalar = kind.and_then(|kind| Scalar::new(kind, 8 * size(dtype)));
            let scalar =
                scalar.with_context(|| format!("no shader type matches the dtype {plain}"))?;
            let big_endian = plain.endianness() == Endianness::Big;
            let is_boolean = plain.type_char() == TypeChar::Bool;
            scalars.push(Stored { offset, scalar, big_endian, is_boolean });
            Ok(Vec::new())
        }
    }
}

/// Of an aligned record.
fn is_padding(dtype: &DType) -> bool {
    matches!(dtype, DType::Plain(plain) if plain.type_char() == TypeChar::RawData)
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
                Ok(Field { name: member.name.clone(), dtype: dtype(&member.shape)? })
            });
            DType::Record(fields.collect::<Result<_>>()?)
        }
    })
}
