//! The instructions on whole vectors and matrices.

use super::{Arithmetic, Op};
use crate::ir::Expr;

/// The operands are `F32` or `F64`, and all of one type but for the last of `Refract`.
pub fn translate<'b>(op: Op, operands: &[Vec<Expr<'b>>], a: Arithmetic) -> Option<Vec<Expr<'b>>> {
    let size = operands.first()?.len();
    let vectors = if op == Op::Refract { operands.get(..2)? } else { operands };
    if vectors.iter().any(|x| x.len() != size) {
        return None;
    }
    let each = |component: &dyn Fn(usize) -> Expr<'b>| (0..size).map(component).collect::<Vec<_>>();
    let length = |x: &[Expr<'b>]| if let [x] = x { x.abs() } else { a.dot(x, x).sqrt() };
    Some(match (op, operands) {
        (Op::Length, [x]) => vec![length(x)],
        (Op::Distance, [x, y]) => vec![length(&each(&|i| a.sub(x[i], y[i])))],
        (Op::Normalize, [x]) if size == 1 => vec![x[0] / length(x)],
        (Op::Normalize, [x]) => {
            let scale = 1.0 / length(x);
            each(&|i| a.mul(x[i], scale))
        }
        // Unfused, so that parallel vectors give exactly zero.
        (Op::Cross, [x, y]) if size == 3 => each(&|i| {
            let (j, k) = ((i + 1) % 3, (i + 2) % 3);
            x[j] * y[k] - y[j] * x[k]
        }),
        (Op::FaceForward, [normal, incident, reference]) => {
            let faces = a.dot(reference, incident).lt(0.0);
            each(&|i| faces.select(normal[i], -normal[i]))
        }
        (Op::Reflect, [incident, normal]) => {
            let twice = a.dot(normal, incident) * 2.0;
            each(&|i| a.sub(incident[i], a.mul(twice, normal[i])))
        }
        (Op::Refract, [incident, normal, eta]) if eta.len() == 1 => {
            let cosine = a.dot(normal, incident);
            let (eta, one) = (eta[0].resize_float(cosine.ty()), cosine.like(1.0));
            let k = a.sub(one, a.mul(eta * eta, a.sub(one, a.mul(cosine, cosine))));
            let along = a.add(a.mul(eta, cosine), k.sqrt());
            each(&|i| {
                k.lt(0.0).select(0.0, a.sub(a.mul(eta, incident[i]), a.mul(along, normal[i])))
            })
        }
        (Op::Determinant, [matrix]) => vec![determinant(square(matrix)?, a)],
        (Op::MatrixInverse, [matrix]) => {
            let order = square(matrix)?.len().isqrt();
            let scale = 1.0 / determinant(matrix, a);
            each(&|i| a.mul(cofactor(matrix, i % order, i / order, a), scale))
        }
        _ => return None,
    })
}

fn square<'m, 'b>(matrix: &'m [Expr<'b>]) -> Option<&'m [Expr<'b>]> {
    matches!(matrix.len(), 4 | 9 | 16).then_some(matrix)
}

/// Expands along the first column. The builder merges the minors that come up again.
fn determinant<'b>(matrix: &[Expr<'b>], a: Arithmetic) -> Expr<'b> {
    match *matrix {
        [only] => only,
        [m00, m01, m10, m11] => m00 * m11 - m01 * m10,
        _ => {
            let order = matrix.len().isqrt();
            let cofactors: Vec<_> = (0..order).map(|row| cofactor(matrix, 0, row, a)).collect();
            a.dot(&matrix[..order], &cofactors)
        }
    }
}

fn cofactor<'b>(matrix: &[Expr<'b>], column: usize, row: usize, a: Arithmetic) -> Expr<'b> {
    let order = matrix.len().isqrt();
    let kept = (0..matrix.len()).filter(|i| i / order != column && i % order != row);
    let minor = determinant(&kept.map(|i| matrix[i]).collect::<Vec<_>>(), a);
    if (column + row) & 1 == 0 { minor } else { -minor }
}
