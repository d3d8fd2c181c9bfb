//! `BUFFER` and `STRUCT`.

use super::{BUFFER, Parser};
use crate::amber::Result;
use crate::amber::element::{Element, Field, Layout};
use crate::amber::lexer::Lexer;
use crate::amber::script::Buffer;
use crate::files::{self, MAX_SOURCE_BYTES};
use crate::format::Format;
use crate::scalar::{Kind, Number, Scalar};
use crate::vulkan::{ImageInfo, MAX_BUFFER_BYTES};

/// Structs of structs could otherwise grow exponentially.
const MAX_STRUCT_SCALARS: usize = 1 << 16;

impl Parser<'_> {
    pub(super) fn buffer(&mut self) -> Result<()> {
        let name = self.declare(BUFFER, self.script.buffers.len())?;
        let line = self.words.line;
        if self.words.choice(&[("DATA_TYPE", false), ("FORMAT", true)])? {
            return self.format_buffer(name);
        }
        let type_name = self.words.word("a data type")?;
        let std140 = !self.words.accept("STD430") && self.words.accept("STD140");
        let layout = if std140 { Layout::Std140 } else { Layout::Std430 };
        let element = self.element(type_name, layout, None)?;
        let format = Format::named(type_name).or_else(|| element.format());
        let mut image = None;
        let contents = match self.words.word("DATA or SIZE")? {
            "DATA" => self.data(&element)?,
            "SIZE" => {
                let count = self.words.integer::<u32>("a number of elements")?;
                self.initializer(&element, count as usize)?
            }
            "WIDTH" => {
                let width = self.words.integer("a width")?;
                self.words.expect("HEIGHT")?;
                let height = self.words.integer("a height")?;
                let flat = |format| ImageInfo::flat(format, [width, height], Default::default());
                image = format.clone().map(flat);
                self.initializer(&element, width as usize * height as usize)?
            }
            word => return Err(self.words.unexpected(word, "DATA or SIZE")),
        };
        self.script.buffers.push(Buffer { line, name, element, contents, format, image });
        Ok(())
    }

    pub(super) fn element(
        &self,
        name: &str,
        layout: Layout,
        matrix_stride: Option<usize>,
    ) -> Result<Element> {
        let structure = self.structs.get(&(name, layout)).cloned();
        let element = structure.or_else(|| Element::named(name, layout, matrix_stride));
        element.ok_or_else(|| self.words.unexpected(name, "a data type"))
    }

    /// Reads what follows `DATA`.
    pub(super) fn data(&mut self, element: &Element) -> Result<Vec<u8>> {
        let mut values = Vec::new();
        while let Some(word) = self.words.next_in_block("DATA")? {
            values.push(value(&self.words, word, element.field(values.len()).scalar)?);
        }
        self.list(element, &values)
    }

    pub(super) fn initializer(&mut self, element: &Element, count: usize) -> Result<Vec<u8>> {
        let initializers = "FILL, SERIES_FROM or FILE";
        let scalar = element.fields[0].scalar;
        match self.words.word(initializers)? {
            "FILL" => {
                let fill = self.value(scalar)?;
                self.check_size(element, count)?;
                let one = self.encode(element, 1, std::iter::repeat(fill))?;
                let mut bytes = self.zeros(count * one.len())?;
                if one.iter().any(|&byte| byte != 0) {
                    bytes.chunks_exact_mut(one.len()).for_each(|each| each.copy_from_slice(&one));
                }
                Ok(bytes)
            }
            "SERIES_FROM" => {
                let start = self.value(scalar)?;
                self.words.expect("INC_BY")?;
                let step = self.value(scalar)?;
                let series = std::iter::successors(Some(start), |&last| {
                    Some(match (last, step) {
                        (Number::Integer(a), Number::Integer(b)) => {
                            Number::Integer(a.wrapping_add(b))
                        }
                        _ => Number::Float(last.to_f64() + step.to_f64()),
                    })
                });
                self.encode(element, count, series)
            }
            // As in Amber, the file decides the size.
            "FILE" => self.file_contents(element),
            word => Err(self.words.unexpected(word, initializers)),
        }
    }

    pub(super) fn file_contents(&mut self, element: &Element) -> Result<Vec<u8>> {
        if self.words.accept("BINARY") {
            return Ok(self.file(MAX_BUFFER_BYTES as u64)?.1);
        }
        self.words.expect("TEXT")?;
        let (path, bytes) = self.file(MAX_SOURCE_BYTES)?;
        let text = files::decode(&bytes);
        let mut words = Lexer::new(&text);
        let mut values = Vec::new();
        while let Some(word) = words.next_on_any_line() {
            let value = value(&words, word, element.field(values.len()).scalar);
            values.push(value.map_err(|e| self.words.error(format!("{}: {e}", path.display())))?);
        }
        self.list(element, &values)
    }

    fn list(&self, element: &Element, values: &[Number]) -> Result<Vec<u8>> {
        let (count, each) = (values.len(), element.fields.len());
        if count % each != 0 {
            return Err(self.words.error(format!("{count} values do not fill elements of {each}")));
        }
        self.encode(element, count / each, values.iter().copied())
    }

    fn encode(
        &self,
        element: &Element,
        count: usize,
        values: impl Iterator<Item = Number>,
    ) -> Result<Vec<u8>> {
        self.check_size(element, count)?;
        let mut bytes = self.zeros(count * element.size)?;
        for (index, value) in values.take(count * element.fields.len()).enumerate() {
            element.field(index).store(value, &mut bytes);
        }
        Ok(bytes)
    }

    fn check_size(&self, element: &Element, count: usize) -> Result<()> {
        if count.saturating_mul(element.size) > MAX_BUFFER_BYTES {
            return Err(self
                .words
                .error(format!("a buffer holds at most {MAX_BUFFER_BYTES} bytes")));
        }
        Ok(())
    }

    /// Reads a value for a scalar of the given type.
    pub(super) fn value(&mut self, scalar: Scalar) -> Result<Number> {
        let word = self.words.word("a value")?;
        value(&self.words, word, scalar)
    }

    pub(super) fn structure(&mut self) -> Result<()> {
        let name = self.words.word("a name for the struct")?;
        // Each buffer picks its own layout, so the definition is read once for each.
        let definition = self.words;
        for layout in [Layout::Std140, Layout::Std430] {
            self.words = definition;
            let element = self.members(layout)?;
            if self.structs.insert((name, layout), element).is_some() {
                return Err(definition.error(format!("a second struct is named `{name}`")));
            }
        }
        Ok(())
    }

    fn members(&mut self, layout: Layout) -> Result<Element> {
        let stride = self.byte_count("STRIDE")?;
        self.words.end_statement()?;
        let alignment = if layout == Layout::Std140 { 16 } else { 1 };
        let mut whole = Element { fields: vec![], size: 0, alignment };
        while let Some(type_name) = self.words.next_in_block("STRUCT")? {
            self.words.word("a name for the member")?;
            let offset = self.byte_count("OFFSET")?;
            let member = self
                .byte_count("MATRIX_STRIDE")
                .and_then(|matrix_stride| self.element(type_name, layout, matrix_stride))?;
            self.words.end_statement()?;
            let offset = offset.unwrap_or(whole.size.next_multiple_of(member.alignment));
            if offset < whole.size {
                return Err(self
                    .words
                    .error(format!("OFFSET {offset} overlaps the member before")));
            }
            let moved = |field: &Field| Field { offset: offset + field.offset, ..*field };
            whole.fields.extend(member.fields.iter().map(moved));
            // A scalar may follow the third component of a vector.
            let is_vector = type_name.starts_with("vec") && type_name.ends_with('>');
            whole.size = offset + if is_vector { member.used_bytes() } else { member.size };
            whole.alignment = whole.alignment.max(member.alignment);
            self.check_size(&whole, 1)?;
            if whole.fields.len() > MAX_STRUCT_SCALARS {
                return Err(self.words.error(format!("more than {MAX_STRUCT_SCALARS} scalars")));
            }
        }
        let size = stride.unwrap_or(whole.size.next_multiple_of(whole.alignment));
        if whole.fields.is_empty() || size < whole.size {
            return Err(self
                .words
                .error("a struct needs members, and they must fit in its STRIDE"));
        }
        Ok(Element { size, ..whole })
    }

    fn byte_count(&mut self, keyword: &str) -> Result<Option<usize>> {
        Ok(self.words.option(keyword, "a number of bytes")?.map(|count| count as usize))
    }
}

fn value(words: &Lexer, word: &str, scalar: Scalar) -> Result<Number> {
    let number = word.parse::<Number>().ok();
    let value = match scalar.kind {
        Kind::Float => number.map(|number| Number::Float(number.to_f64())),
        _ => number.and_then(Number::to_integer).map(Number::Integer),
    };
    value.ok_or_else(|| words.unexpected(word, &format!("a value of type {scalar}")))
}
