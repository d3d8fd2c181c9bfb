//! Whether the structure of a file is that of the shader's type: its dimensions, and its fields.

use anyhow::{Result, bail, ensure};

use super::Shape;
use crate::module::list;

/// Refuses rows that would be cut or joined to fill the type's elements. One list has no rows, and
/// the leading dimensions are free: (height, width, 4) fills an array of `vec4`.
pub fn check_dimensions(dimensions: &[usize], shape: &Shape) -> Result<()> {
    let Shape::Array { element, .. } = shape.unwrapped() else { return Ok(()) };
    let (mut lengths, mut item) = (Vec::new(), element.unwrapped());
    while let Shape::Array { element, length, .. } = item {
        lengths.push(length.unwrap_or(0));
        item = element.unwrapped();
    }
    lengths.push(item.scalars());
    lengths.retain(|&length| length != 1);
    let boundaries: Vec<_> = sizes(&lengths).collect();
    let given: Vec<_> = dimensions.iter().copied().filter(|&length| length != 1).collect();
    // Dimensions may be merged, as (16) for a `mat4`, and those within a struct are its own matter.
    let is_in_struct = |size| size < item.scalars() && sizes(&given).any(|it| it == item.scalars());
    let rows = sizes(given.get(1..).unwrap_or_default());
    let mut rows = rows.take_while(|&size| size != element.scalars());
    let fits =
        lengths.is_empty() || rows.all(|size| boundaries.contains(&size) || is_in_struct(size));
    ensure!(
        fits,
        "its dimensions are ({}), but each element has ({}); reshape it so, or make it one list",
        list(dimensions),
        list(lengths)
    );
    Ok(())
}

/// How many values the last dimension spans, then the last two, and so on.
fn sizes(dimensions: &[usize]) -> impl Iterator<Item = usize> {
    dimensions.iter().rev().scan(1_usize, |size, &length| {
        *size = size.saturating_mul(length);
        Some(*size)
    })
}

/// Checks a field that has `count` values against the member that it fills.
pub fn check_field(count: usize, dimensions: &[usize], member: &Shape) -> Result<()> {
    let wanted = member.scalars();
    ensure!(member.is_open() || count == wanted, "expected {wanted} values, found {count}");
    check_dimensions(dimensions, member)
}

/// The fields of a record in the order in which they fill `shape`, or one of its elements. Each is
/// an index into `names`, with the member that it is meant for if the names tell.
pub fn order_fields<'s>(
    names: &[&str],
    shape: Option<&'s Shape>,
) -> Result<Vec<(usize, Option<&'s Shape>)>> {
    let as_given = || (0..names.len()).map(|index| (index, None)).collect();
    let members = match shape {
        Some(Shape::Struct(members)) => members,
        Some(Shape::Array { element, .. }) => return order_fields(names, Some(element)),
        Some(Shape::Scalar(_)) | None => {
            let components = [["x", "y", "z", "w"], ["r", "g", "b", "a"]];
            let mut orders = components.iter().map(|all| positions(all.get(..names.len())?, names));
            let unmatched = |order: Vec<usize>| order.into_iter().map(|at| (at, None)).collect();
            return Ok(orders.find_map(|order| order).map_or_else(as_given, unmatched));
        }
    };
    let wanted: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
    match (positions(&wanted, names), &members[..]) {
        (Some(order), _) => {
            Ok(order.into_iter().zip(members.iter().map(|m| Some(&m.shape))).collect())
        }
        (None, [only]) => order_fields(names, Some(&only.shape)),
        // NumPy and this command number what has no name.
        _ if is_numbered(names, 'f') || is_numbered(names, '_') || is_numbered(&wanted, '_') => {
            Ok(as_given())
        }
        _ => bail!("its fields are {}, but the shader's are {}", list(names), list(wanted)),
    }
}

/// Where each of `wanted` is in `names`, if those are the same in some order.
pub fn positions(wanted: &[&str], names: &[&str]) -> Option<Vec<usize>> {
    let mut unused: Vec<_> = names.iter().map(Some).collect();
    let position = |name| {
        let at = unused.iter().position(|&other| other == Some(name))?;
        unused[at] = None;
        Some(at)
    };
    (wanted.len() == names.len()).then(|| wanted.iter().map(position).collect())?
}

fn is_numbered(names: &[&str], prefix: char) -> bool {
    names.iter().enumerate().all(|(index, name)| *name == format!("{prefix}{index}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scalar::{Kind, Scalar};

    #[test]
    fn rows_must_be_elements() {
        let float = Shape::Scalar(Scalar { kind: Kind::Float, bytes: 4 });
        for (element, dimensions, fits) in [
            (&[][..], &[4, 3][..], true),
            (&[4], &[12], true),
            (&[4], &[1, 12], true),
            (&[4], &[3, 4], true),
            (&[4], &[5, 3, 4, 1], true),
            (&[4], &[4, 3], false),
            (&[4], &[2, 2], false),
            (&[4], &[3, 2, 2], false),
            (&[2], &[2, 4], false),
            (&[4, 4], &[2, 16], true),
            (&[4, 4], &[8, 4], true),
            (&[2, 3], &[5, 2, 3], true),
            (&[2, 3], &[5, 3, 2], false),
            (&[2, 3], &[5, 4, 3], false),
        ] {
            let shape = float.clone().repeated(element).repeated(&[1]);
            let checked = check_dimensions(dimensions, &shape);
            assert_eq!(checked.is_ok(), fits, "{dimensions:?} for {element:?}");
        }
    }
}
