//! Finds where an instance lies in the world.

use std::array;

use crate::abi::Instance;
use crate::acceleration::Addresses;
use crate::acceleration::bounds::{Bounds, vector};
use crate::acceleration::tree::{Child, Tree, WIDTH};

/// A ray is rounded as it enters an instance, so the instance's bounds take more slack.
const SLACK_FACTOR: f32 = 4.0;

/// Completes an instance, and gives its bounds. One that no ray can meet loses its mask, but stays in the
/// tree, since an update may bring it back.
pub fn place(instance: &mut Instance, addresses: Addresses) -> Bounds {
    let columns = instance.object_to_world.map(vector);
    let bottom = Tree::open(addresses.bytes(instance.structure));
    let root =
        bottom.and_then(|tree| tree.nodes.first()).filter(|it| it.children[0] != Child::NONE);
    let (Some(root), Some(inverse)) = (root, invert(instance.object_to_world)) else {
        instance.mask = 0;
        return Bounds::of_point(columns[3]).grown(SLACK_FACTOR);
    };
    instance.world_to_object = inverse;
    // Once they are turned, the root's children fit more tightly than their union.
    let turned = (0..WIDTH).filter(|&slot| root.children[slot] != Child::NONE).map(|slot| {
        (0..3).fold(Bounds::of_point(columns[3]), |sum, axis| {
            let [low, high] = [0, 1].map(|side| columns[axis] * root.sides[2 * axis + side][slot]);
            let part = Bounds::of_point(low).union(Bounds::of_point(high));
            Bounds { minus_low: sum.minus_low + part.minus_low, high: sum.high + part.high }
        })
    });
    turned.fold(Bounds::EMPTY, Bounds::union).grown(SLACK_FACTOR)
}

/// Both are by columns.
fn invert(matrix: [[f32; 3]; 4]) -> Option<[[f32; 3]; 4]> {
    let columns = matrix.map(|column| column.map(f64::from));
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let cross = |a: [f64; 3], b: [f64; 3]| {
        [(1, 2), (2, 0), (0, 1)].map(|(first, second)| a[first] * b[second] - a[second] * b[first])
    };
    let rows = [(1, 2), (2, 0), (0, 1)].map(|(a, b)| cross(columns[a], columns[b]));
    let determinant = dot(rows[0], columns[0]);
    let inverse: [[f32; 3]; 4] = array::from_fn(|column| {
        let of = |row: [f64; 3]| row.get(column).copied().unwrap_or_else(|| -dot(row, columns[3]));
        rows.map(|row| (of(row) / determinant) as f32)
    });
    inverse.as_flattened().iter().all(|it| it.is_finite()).then_some(inverse)
}
