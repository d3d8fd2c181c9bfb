//! Wavefront OBJ files, as one indexed list of triangles.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::obj::{Corner, Obj};
use crate::files;

/// An attribute that any vertex lacks is empty, but for normals, which are then computed.
#[derive(Default)]
pub struct Mesh {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    /// From the top left of a texture, as Vulkan counts. The file counts from the bottom left.
    pub uvs: Vec<[f32; 2]>,
    pub colors: Vec<[f32; 3]>,
    pub indices: Vec<u32>,
}

impl Mesh {
    pub fn read(path: &Path) -> Result<Mesh> {
        Mesh::parse(&files::read_text(path)?).with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> Result<Mesh> {
        let obj = Obj::parse(text)?;
        ensure!(!obj.corners.is_empty(), "it has no faces; is it an OBJ file?");
        let (vertices, indices) = vertices(&obj);
        let by_position: Vec<_> = obj.corners.iter().map(|corner| corner.position).collect();
        let smooth = smooth_normals(&obj.positions, &by_position);
        let is_byte = |&part: &f32| part.fract() == 0.0 && (0.0..=255.0).contains(&part);
        let mut parts = obj.colors.iter().flatten().flatten();
        let white =
            if parts.clone().all(is_byte) && parts.any(|&part| part > 1.0) { 255.0 } else { 1.0 };

        let position = |corner: &Corner| obj.positions[corner.position as usize];
        let normal = |corner: &Corner| {
            corner.normal.map_or(smooth[corner.position as usize], |at| obj.normals[at as usize])
        };
        let uv =
            |corner: &Corner| corner.uv.map(|at| obj.uvs[at as usize]).map(|[u, v]| [u, 1.0 - v]);
        let color = |corner: &Corner| {
            obj.colors[corner.position as usize].map(|it| it.map(|part| part / white))
        };
        Ok(Mesh {
            positions: vertices.iter().map(position).collect(),
            normals: vertices.iter().map(normal).collect(),
            uvs: if_complete(&obj, &vertices, uv),
            colors: if_complete(&obj, &vertices, color),
            indices,
        })
    }
}

/// The file's vertices in its order, so that other data can be given for each. Then come those
/// that faces use with other coordinates or normals. Also gives the vertex of each corner.
fn vertices(obj: &Obj) -> (Vec<Corner>, Vec<u32>) {
    let bare = |position| Corner { position, uv: None, normal: None };
    let mut vertices: Vec<_> = (0..obj.positions.len() as u32).map(bare).collect();
    let (mut is_used, mut added) = (vec![false; vertices.len()], HashMap::new());
    let index = |&corner: &Corner| {
        let own = corner.position as usize;
        if !std::mem::replace(&mut is_used[own], true) || vertices[own] == corner {
            vertices[own] = corner;
            return corner.position;
        }
        *added.entry(corner).or_insert_with(|| {
            vertices.push(corner);
            vertices.len() as u32 - 1
        })
    };
    let indices = obj.corners.iter().map(index).collect();
    (vertices, indices)
}

/// An attribute of each vertex, or nothing if one that is drawn lacks it.
fn if_complete<T: Default>(
    obj: &Obj,
    vertices: &[Corner],
    attribute: impl Fn(&Corner) -> Option<T>,
) -> Vec<T> {
    if obj.corners.iter().any(|corner| attribute(corner).is_none()) {
        return Vec::new();
    }
    vertices.iter().map(|vertex| attribute(vertex).unwrap_or_default()).collect()
}

/// The mean of the normals of the triangles around each vertex, weighted by their areas.
fn smooth_normals(positions: &[[f32; 3]], indices: &[u32]) -> Vec<[f32; 3]> {
    let mut sums = vec![[0.0; 3]; positions.len()];
    for triangle in indices.as_chunks::<3>().0 {
        let [a, b, c] = triangle.map(|index| positions[index as usize]);
        let [u, v] = [b, c].map(|end| [0, 1, 2].map(|axis| end[axis] - a[axis]));
        let cross = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| u[i] * v[j] - u[j] * v[i]);
        for &index in triangle {
            sums[index as usize].iter_mut().zip(cross).for_each(|(sum, part)| *sum += part);
        }
    }
    let normalized = |sum: [f32; 3]| {
        let length = sum.iter().map(|part| part * part).sum::<f32>().sqrt();
        sum.map(|part| part / length.max(f32::MIN_POSITIVE))
    };
    sums.into_iter().map(normalized).collect()
}
