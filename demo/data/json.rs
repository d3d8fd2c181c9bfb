//! JSON files of numbers: lists of any depth, and objects for structs.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Shape, fit, literal};
use crate::scalar::Number;

pub fn parse(text: &str) -> Result<Value> {
    // Python writes these bare, and every other piece lies outside the quotes.
    let quote = |piece: &str| {
        let piece = piece.replace("NaN", "\"NaN\"").replace("-Infinity", "\"-inf\"");
        piece.replace("Infinity", "\"inf\"")
    };
    let pieces = text.split('"').enumerate();
    let quoted = pieces.map(|(at, piece)| if at % 2 == 0 { quote(piece) } else { piece.into() });
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&Vec::from_iter(quoted).join("\"")))
        .context("not a JSON file")
}

/// The scalars in the order in which they fill `shape`, and the dimensions that they have.
pub fn numbers(value: &Value, shape: Option<&Shape>) -> Result<(Vec<Number>, Vec<usize>)> {
    let mut numbers = Vec::new();
    let dimensions = gather(value, shape, &mut numbers)?;
    Ok((numbers, dimensions))
}

/// A struct's scalars count as one dimension.
fn gather(value: &Value, shape: Option<&Shape>, numbers: &mut Vec<Number>) -> Result<Vec<usize>> {
    let before = numbers.len();
    match value {
        Value::Array(items) => return gather_list(items, shape, numbers),
        Value::Object(fields) => {
            let (names, values): (Vec<_>, Vec<_>) = fields.iter().map(|(k, v)| (&**k, v)).unzip();
            for (index, member) in fit::order_fields(&names, shape)? {
                let start = numbers.len();
                gather(values[index], member, numbers)
                    .and_then(|dimensions| {
                        let count = numbers.len() - start;
                        member.map_or(Ok(()), |member| fit::check_field(count, &dimensions, member))
                    })
                    .with_context(|| format!("field {}", names[index]))?;
            }
            return Ok(vec![numbers.len() - before]);
        }
        Value::Null => bail!("a value is null"),
        &Value::Bool(value) => numbers.push(literal::boolean(value)),
        Value::String(word) => numbers.push(literal::number(word.trim())?),
        Value::Number(number) => numbers.push(match number.as_i128() {
            Some(integer) => Number::Integer(integer),
            None => Number::Float(number.as_f64().context("a number is too large")?),
        }),
    }
    Ok(Vec::new())
}

fn gather_list(
    items: &[Value],
    shape: Option<&Shape>,
    numbers: &mut Vec<Number>,
) -> Result<Vec<usize>> {
    let (before, mut first, mut uneven) = (numbers.len(), None, None);
    for (index, item) in items.iter().enumerate() {
        let dimensions = gather(item, shape, numbers).with_context(|| format!("item {index}"))?;
        if *first.get_or_insert_with(|| dimensions.clone()) != dimensions {
            uneven = uneven.or(Some(index));
        }
    }
    let count = numbers.len() - before;
    match (uneven, shape.map(Shape::innermost)) {
        (None, _) => Ok([vec![items.len()], first.unwrap_or_default()].concat()),
        // The members of one struct.
        (_, Some(item @ Shape::Struct(_))) if item.is_open() || item.scalars() == count => {
            Ok(vec![count])
        }
        (Some(index), _) => bail!("item {index} has another length than those before it"),
    }
}
