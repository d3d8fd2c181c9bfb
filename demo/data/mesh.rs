//! Wavefront OBJ files, as one indexed list of triangles.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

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

    fn parse(text: &str) -> Result<Mesh> {
        let mut mesh = Mesh::default();
        for tobj::Model { mesh: part, .. } in models(text)? {
            let positions: &[[f32; 3]] = bytemuck::cast_slice(&part.positions);
            let first = mesh.positions.len() as u32;
            mesh.indices.extend(part.indices.iter().map(|index| first + index));
            mesh.positions.extend(positions);
            mesh.colors.extend(part.vertex_color.as_chunks().0);
            mesh.uvs.extend(part.texcoords.as_chunks().0.iter().map(|&[u, v]| [u, 1.0 - v]));
            if part.normals.len() == part.positions.len() {
                mesh.normals.extend(part.normals.as_chunks().0);
            } else {
                mesh.normals.extend(smooth_normals(positions, &part.indices));
            }
        }
        ensure!(!mesh.indices.is_empty(), "it has no faces; is it an OBJ file?");
        if mesh.uvs.len() != mesh.positions.len() {
            mesh.uvs.clear();
        }
        if mesh.colors.len() != mesh.positions.len() {
            mesh.colors.clear();
        }
        Ok(mesh)
    }
}

fn models(text: &str) -> Result<Vec<tobj::Model>> {
    // tobj knows neither continued lines nor comments after a statement.
    let statement = |line: &str| {
        let line = line.split('#').next().unwrap_or_default().trim_end();
        line.strip_suffix('\\').map_or_else(|| format!("{line}\n"), |start| format!("{start} "))
    };
    let lines: Vec<_> = text.lines().map(statement).collect();
    let options =
        tobj::LoadOptions { ignore_points: true, ignore_lines: true, ..tobj::GPU_LOAD_OPTIONS };
    let load = |lines: &[String]| {
        tobj::load_obj_buf(&mut lines.concat().as_bytes(), &options, |_| Ok(Default::default()))
    };
    load(&lines).map(|(models, _materials)| models).map_err(|error| {
        // Nor does it say where it stopped: that is the end of the shortest start that fails alike.
        let counts: Vec<_> = (0..lines.len()).collect();
        let line = counts.partition_point(|&count| load(&lines[..count]).err() != Some(error));
        anyhow!("line {line}: {error}")
    })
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
