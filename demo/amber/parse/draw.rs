//! The commands of graphics pipelines: the draws of `RUN`, and `CLEAR` with its values.

use ash::vk::{self, PrimitiveTopology as Topology};

use super::{PIPELINE, Parser};
use crate::amber::Result;
use crate::amber::script::{Command, Graphics};
use crate::vulkan::{Attribute, Draw};

const MAX_GRID_CELLS: u64 = 1 << 24;

impl Parser<'_> {
    /// Reads what follows `RUN name`.
    pub(super) fn draw(&mut self, graphics: &Graphics) -> Result<Draw> {
        let expected = "DRAW_RECT, DRAW_GRID or DRAW_ARRAY";
        match self.words.word(expected)? {
            "DRAW_RECT" => {
                let [x, y, width, height] = self.rectangle(graphics)?;
                let (right, bottom) = (x + width, y + height);
                self.positions(
                    Topology::TRIANGLE_STRIP,
                    &[[x, bottom], [x, y], [right, bottom], [right, y]],
                )
            }
            "DRAW_GRID" => self.grid(graphics),
            "DRAW_ARRAY" => self.array(graphics),
            word => Err(self.words.unexpected(word, expected)),
        }
    }

    /// Reads a position and a size in pixels, and gives them in normalised device coordinates.
    fn rectangle(&mut self, graphics: &Graphics) -> Result<[f32; 4]> {
        let [width, height] = graphics.attachments.size.map(|side| side as f32);
        let mut pair = |keyword| -> Result<_> {
            self.words.expect(keyword)?;
            let mut pixels = || self.words.float("a number of pixels");
            Ok([pixels()? / width * 2.0, pixels()? / height * 2.0])
        };
        let ([x, y], [width, height]) = (pair("POS")?, pair("SIZE")?);
        Ok([x - 1.0, y - 1.0, width, height])
    }

    fn grid(&mut self, graphics: &Graphics) -> Result<Draw> {
        let [x, y, width, height] = self.rectangle(graphics)?;
        self.words.expect("CELLS")?;
        let [columns, rows]: [u32; 2] =
            [self.words.integer("a number of columns")?, self.words.integer("a number of rows")?];
        if !(1..=MAX_GRID_CELLS).contains(&(u64::from(columns) * u64::from(rows))) {
            return Err(self.words.error(format!("a grid has from 1 to {MAX_GRID_CELLS} cells")));
        }
        let (width, height) = (width / columns as f32, height / rows as f32);
        let mut corners = Vec::new();
        for row in 0..rows {
            for column in 0..columns {
                let corner = |(across, down)| {
                    [x + width * (column + across) as f32, y + height * (row + down) as f32]
                };
                corners.extend([(1, 1), (0, 1), (0, 0), (1, 1), (0, 0), (1, 0)].map(corner));
            }
        }
        self.positions(Topology::TRIANGLE_LIST, &corners)
    }

    /// A draw whose only attribute is these positions.
    fn positions(&mut self, topology: Topology, positions: &[[f32; 2]]) -> Result<Draw> {
        let attribute = Attribute {
            location: 0,
            buffer: self
                .unnamed_buffer("R32G32_SFLOAT", bytemuck::cast_slice(positions).to_vec())?,
            format: vk::Format::R32G32_SFLOAT,
            offset: 0,
            stride: size_of::<[f32; 2]>() as u32,
            rate: vk::VertexInputRate::VERTEX,
        };
        let (attributes, count) = (vec![attribute], positions.len() as u32);
        Ok(Draw {
            topology,
            attributes,
            indices: None,
            count,
            first_vertex: 0,
            instances: 0..1,
            groups: None,
        })
    }

    fn array(&mut self, graphics: &Graphics) -> Result<Draw> {
        self.words.expect("AS")?;
        let topology = self.words.enumerant("a topology", Topology::from_raw)?;
        if topology == Topology::PATCH_LIST {
            self.require_feature("tessellationShader");
        } else if topology.as_raw() >= Topology::LINE_LIST_WITH_ADJACENCY.as_raw() {
            self.require_feature("geometryShader");
        }
        let words = &mut self.words;
        let (mut indices, mut first_vertex, mut count) = (None, 0, None);
        let (mut first_instance, mut instance_count) = (0_u32, 1);
        while let Some(keyword) = words.next() {
            match keyword {
                "INDEXED" => {
                    indices = Some(
                        graphics
                            .indices
                            .ok_or_else(|| words.error("the pipeline has no INDEX_DATA"))?,
                    )
                }
                // In an indexed draw, Amber adds this to each index, and starts at the first.
                "START_IDX" => first_vertex = words.integer("a vertex's number")?,
                "COUNT" => count = Some(words.integer("a count")?),
                "START_INSTANCE" => first_instance = words.integer("an instance's number")?,
                "INSTANCE_COUNT" => instance_count = words.integer("a count")?,
                _ => return Err(words.unexpected(keyword, "an option of DRAW_ARRAY")),
            }
        }
        let counted =
            indices.map(|(buffer, _)| buffer).or(graphics.attributes.first().map(|it| it.buffer));
        let counted = &self.script.buffers
            [counted.ok_or_else(|| words.error("the pipeline has no VERTEX_DATA"))?];
        let length = (counted.contents.len() / counted.element.size) as u32;
        let left = length.checked_sub(first_vertex);
        let count = count.or(left).filter(|&count| Some(count) <= left).ok_or_else(|| {
            words.error(format!("the draw goes beyond the {length} elements of {}", counted.name))
        })?;
        let instances = first_instance..first_instance.saturating_add(instance_count);
        Ok(Draw {
            topology,
            attributes: graphics.attributes.clone(),
            indices,
            count,
            first_vertex,
            instances,
            groups: None,
        })
    }

    pub(super) fn clear(&mut self, keyword: &str) -> Result<Command> {
        let pipeline = self.reference(PIPELINE)?;
        let mut byte = || self.words.integer::<u8>("a value from 0 to 255");
        Ok(match keyword {
            "CLEAR_COLOR" => {
                let color =
                    [byte()?, byte()?, byte()?, byte()?].map(|byte| f32::from(byte) / 255.0);
                Command::ClearColor { pipeline, color }
            }
            "CLEAR_STENCIL" => Command::ClearStencil { pipeline, stencil: byte()? },
            "CLEAR_DEPTH" => Command::ClearDepth { pipeline, depth: self.words.float("a depth")? },
            _ => Command::Clear { pipeline },
        })
    }
}
