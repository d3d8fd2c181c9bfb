//! The statements of a Wavefront OBJ file that describe polygons.

use anyhow::{Context, Result, bail, ensure};

#[derive(Default)]
pub struct Obj {
    pub positions: Vec<[f32; 3]>,
    /// One for each position.
    pub colors: Vec<Option<[f32; 3]>>,
    pub uvs: Vec<[f32; 2]>,
    pub normals: Vec<[f32; 3]>,
    /// Three for each triangle.
    pub corners: Vec<Corner>,
}

/// Its indices count from 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Corner {
    pub position: u32,
    pub uv: Option<u32>,
    pub normal: Option<u32>,
}

impl Obj {
    pub fn parse(text: &str) -> Result<Obj> {
        let mut obj = Obj::default();
        // The line of each face, and where its corners end.
        let mut faces = Vec::new();
        let mut continued = String::new();
        for (number, line) in (1..).zip(text.lines().chain([""])) {
            let line = line.split('#').next().unwrap_or_default().trim_end();
            if let Some(start) =
                line.strip_suffix('\\').filter(|start| has_numbers(start, &continued))
            {
                continued.extend([start, " "]);
                continue;
            }
            continued.push_str(line);
            let before = obj.corners.len();
            obj.statement(&continued).with_context(|| format!("line {number}"))?;
            faces.extend((obj.corners.len() > before).then_some((number, obj.corners.len())));
            continued.clear();
        }
        // A face may come before its vertices.
        for index in 0..obj.corners.len() {
            let line = || faces[faces.partition_point(|&(_, end)| end <= index)].0;
            obj.corners[index] =
                obj.checked(obj.corners[index]).with_context(|| format!("line {}", line()))?;
        }
        Ok(obj)
    }

    fn statement(&mut self, line: &str) -> Result<()> {
        let mut words = line.split_ascii_whitespace();
        match words.next() {
            Some("v") => {
                // A fourth number is a weight for curves, and a seventh is alpha.
                let (position, color) = match floats(words)?[..] {
                    [x, y, z] | [x, y, z, _] => ([x, y, z], None),
                    [x, y, z, r, g, b] | [x, y, z, r, g, b, _] => ([x, y, z], Some([r, g, b])),
                    ref other => bail!("a vertex has 3, 4, 6 or 7 numbers, not {}", other.len()),
                };
                self.positions.push(position);
                self.colors.push(color);
            }
            Some("vt") => self.uvs.push(match floats(words)?[..] {
                [u] => [u, 0.0],
                [u, v] | [u, v, _] => [u, v],
                ref other => bail!("texture coordinates are 1 to 3 numbers, not {}", other.len()),
            }),
            Some("vn") => self.normals.push(match floats(words)?[..] {
                [x, y, z] => [x, y, z],
                ref other => bail!("a normal has 3 numbers, not {}", other.len()),
            }),
            Some("f" | "fo") => {
                let corners = words.map(|word| self.corner(word)).collect::<Result<Vec<_>>>()?;
                for pair in corners.get(1..).unwrap_or_default().windows(2) {
                    self.corners.extend([corners[0], pair[0], pair[1]]);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Parses `1`, `1/2`, `1//3` or `1/2/3`. A negative index counts back from the last so far.
    fn corner(&self, word: &str) -> Result<Corner> {
        let wrong = || format!("`{word:.40}` is not the index of a vertex, which counts from 1");
        let mut parts = word.split('/');
        let mut index = |count: usize| match parts.next() {
            // Some exporters write 0 for what is absent.
            None | Some("" | "0") => Ok(None),
            Some(part) => {
                let number = part.parse::<i32>().ok().with_context(wrong)?;
                let index = i64::from(number) + if number < 0 { count as i64 } else { -1 };
                u32::try_from(index).ok().map(Some).with_context(wrong)
            }
        };
        let position = index(self.positions.len())?.with_context(wrong)?;
        let (uv, normal) = (index(self.uvs.len())?, index(self.normals.len())?);
        ensure!(parts.next().is_none(), wrong());
        Ok(Corner { position, uv, normal })
    }

    /// Indices of a kind that the file has none of are dropped.
    fn checked(&self, Corner { position, uv, normal }: Corner) -> Result<Corner> {
        let uv = uv.filter(|_| !self.uvs.is_empty());
        let normal = normal.filter(|_| !self.normals.is_empty());
        for (index, count, what) in [
            (Some(position), self.positions.len(), "vertex"),
            (uv, self.uvs.len(), "texture coordinate"),
            (normal, self.normals.len(), "normal"),
        ] {
            if let Some(index) = index.filter(|&index| index as usize >= count) {
                bail!("a face has {what} {}, but the file has only {count}", index + 1);
            }
        }
        Ok(Corner { position, uv, normal })
    }
}

/// Whether a line is, or goes on with, a statement that is read. Another may end in a path's `\`.
fn has_numbers(line: &str, continued: &str) -> bool {
    let keyword = line.split_ascii_whitespace().next();
    !continued.is_empty() || matches!(keyword, Some("v" | "vt" | "vn" | "f" | "fo"))
}

fn floats<'a>(words: impl Iterator<Item = &'a str>) -> Result<Vec<f32>> {
    words
        .map(|word| word.parse().ok().with_context(|| format!("`{word:.40}` is not a number")))
        .collect()
}
