//! `ACCELERATION_STRUCTURE`, and the statements of a ray tracing pipeline.

use ash::vk::{self, GeometryTypeKHR as Kind, ShaderStageFlags as Stages};

use super::{BOTTOM_LEVEL, PIPELINE, Parser, SHADER, TOP_LEVEL};
use crate::amber::Result;
use crate::amber::script::{Command, Located, Rays, Stage};
use crate::scalar::Number;
use crate::vulkan::{Geometry, Instance, RayState, Tables};

const GEOMETRY_FLAGS: &[(&str, u32)] = &[("OPAQUE", 1), ("NO_DUPLICATE_ANY_HIT", 2)];
const INSTANCE_FLAGS: &[(&str, u32)] = &[
    ("TRIANGLE_FACING_CULL_DISABLE", 1),
    ("TRIANGLE_FLIP_FACING", 2),
    ("FORCE_OPAQUE", 4),
    ("FORCE_NO_OPAQUE", 8),
    ("FORCE_OPACITY_MICROMAP_2_STATE", 16),
    ("DISABLE_OPACITY_MICROMAPS", 32),
];
const PIPELINE_FLAGS: &[(&str, u32)] =
    &[("LIBRARY", vk::PipelineCreateFlags::LIBRARY_KHR.as_raw())];
/// The groups of a pipeline, with those of its libraries.
const MAX_GROUPS: usize = 1 << 16;

const GENERAL: Stages = Stages::from_raw(
    Stages::RAYGEN_KHR.as_raw() | Stages::MISS_KHR.as_raw() | Stages::CALLABLE_KHR.as_raw(),
);
pub const RAY_STAGES: Stages = Stages::from_raw(
    GENERAL.as_raw()
        | Stages::ANY_HIT_KHR.as_raw()
        | Stages::CLOSEST_HIT_KHR.as_raw()
        | Stages::INTERSECTION_KHR.as_raw(),
);

impl Rays {
    pub fn new() -> Rays {
        let (groups, flags, interface) = Default::default();
        let (names, libraries, tables) = Default::default();
        Rays {
            state: RayState { groups, flags, max_recursion: 1, interface },
            names,
            libraries,
            tables,
        }
    }

    fn is_library(&self) -> bool {
        self.state.flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR)
    }

    fn group(&self, name: &str) -> Option<u32> {
        self.names.iter().position(|it| it == name).map(|at| at as u32)
    }
}

impl Parser<'_> {
    pub(super) fn acceleration_structure(&mut self) -> Result<()> {
        let line = self.words.line;
        if self.words.choice(&[("TOP_LEVEL", true), ("BOTTOM_LEVEL", false)])? {
            self.declare(TOP_LEVEL, self.script.scenes.len())?;
            let mut instances = Vec::new();
            while let Some(keyword) = self.words.next_in_block("ACCELERATION_STRUCTURE")? {
                if keyword != "BOTTOM_LEVEL_INSTANCE" {
                    return Err(self.words.unexpected(keyword, "BOTTOM_LEVEL_INSTANCE"));
                }
                instances.push(self.instance()?);
            }
            self.script.scenes.push(Located { line, item: instances });
            return Ok(());
        }
        self.declare(BOTTOM_LEVEL, self.bottom_levels.len())?;
        let mut geometries = Vec::<Geometry>::new();
        while let Some(keyword) = self.words.next_in_block("ACCELERATION_STRUCTURE")? {
            if keyword != "GEOMETRY" {
                return Err(self.words.unexpected(keyword, "GEOMETRY"));
            }
            let kind =
                self.words.choice(&[("TRIANGLES", Kind::TRIANGLES), ("AABBS", Kind::AABBS)])?;
            if geometries.first().is_some_and(|first| first.kind != kind) {
                return Err(self
                    .words
                    .error("a bottom level cannot have both triangles and boxes"));
            }
            geometries.push(self.geometry(kind)?);
        }
        self.bottom_levels.push(geometries.into());
        Ok(())
    }

    fn geometry(&mut self, kind: Kind) -> Result<Geometry> {
        let (mut flags, mut coordinates) = (0, Vec::new());
        while let Some(word) = self.words.next_in_block("GEOMETRY")? {
            match word {
                "FLAGS" => flags |= self.flags(GEOMETRY_FLAGS)?,
                _ => coordinates.push(self.coordinate(word)?),
            }
        }
        let (found, each) = (coordinates.len(), Geometry::coordinates_of_each(kind));
        if found == 0 || found % each != 0 {
            return Err(self.words.error(format!(
                "expected {each} coordinates for each primitive, found {found} in all"
            )));
        }
        Ok(Geometry { kind, flags: vk::GeometryFlagsKHR::from_raw(flags), coordinates })
    }

    fn instance(&mut self) -> Result<Instance> {
        let bottom = self.reference(BOTTOM_LEVEL)?;
        let mut instance = Instance::of(self.bottom_levels[bottom].clone());
        while let Some(keyword) = self.words.next_in_block("BOTTOM_LEVEL_INSTANCE")? {
            match keyword {
                "INDEX" => instance.index = self.integer_of_24_bits()?,
                "OFFSET" => instance.offset = self.integer_of_24_bits()?,
                "MASK" => instance.mask = self.words.integer("a mask from 0 to 255")?,
                "FLAGS" => {
                    let flags = self.flags(INSTANCE_FLAGS)?.try_into();
                    instance.flags =
                        flags.map_err(|_| self.words.error("an instance has 8 bits of flags"))?;
                }
                "TRANSFORM" => instance.transform = self.transform()?,
                _ => return Err(self.words.unexpected(keyword, "a setting of an instance")),
            }
        }
        Ok(instance)
    }

    fn transform(&mut self) -> Result<[f32; 12]> {
        let mut numbers = Vec::new();
        // More of the instance may follow on the line of this block's `END`.
        while let Some(word) = self.words.next_on_any_line().filter(|&word| word != "END") {
            numbers.push(self.coordinate(word)?);
        }
        numbers.try_into().map_err(|_| self.words.error("a TRANSFORM has 12 numbers"))
    }

    fn coordinate(&self, word: &str) -> Result<f32> {
        let number = word.parse::<Number>().map_err(|_| self.words.unexpected(word, "a number"))?;
        Ok(number.to_f64() as f32)
    }

    fn integer_of_24_bits(&mut self) -> Result<u32> {
        let value: u32 = self.words.integer("an integer of 24 bits")?;
        if value >> 24 == 0 {
            Ok(value)
        } else {
            Err(self.words.error(format!("{value} has more than 24 bits")))
        }
    }

    /// They reach to the end of the line, or to an `END` if they start on the next.
    fn flags(&mut self, names: &[(&str, u32)]) -> Result<u32> {
        let (is_block, mut flags) = (self.words.peek().is_none(), 0);
        while let Some(word) =
            if is_block { self.words.next_in_block("FLAGS")? } else { self.words.next() }
        {
            if word == "END" {
                break;
            }
            let named = names.iter().find(|it| it.0 == word).map(|it| it.1);
            let number = || word.parse::<Number>().ok()?.to_integer()?.try_into().ok();
            flags |= named.or_else(number).ok_or_else(|| self.words.unexpected(word, "a flag"))?;
        }
        Ok(flags)
    }

    pub(super) fn ray_statement(
        &mut self,
        keyword: &str,
        rays: &mut Rays,
        stages: &mut Vec<Stage>,
    ) -> Result<()> {
        let state = &mut rays.state;
        match keyword {
            "SHADER_GROUP" => self.shader_group(rays, stages)?,
            "SHADER_BINDING_TABLE" => self.binding_table(rays)?,
            "USE_LIBRARY" => self.libraries(rays)?,
            "FLAGS" => {
                state.flags |= vk::PipelineCreateFlags::from_raw(self.flags(PIPELINE_FLAGS)?)
            }
            "MAX_RAY_PAYLOAD_SIZE" => {
                state.interface.max_pipeline_ray_payload_size = self.words.integer("a size")?
            }
            "MAX_RAY_HIT_ATTRIBUTE_SIZE" => {
                state.interface.max_pipeline_ray_hit_attribute_size =
                    self.words.integer("a size")?
            }
            "MAX_RAY_RECURSION_DEPTH" => state.max_recursion = self.words.integer("a depth")?,
            _ => return Err(self.words.unexpected(keyword, "a command of a ray tracing pipeline")),
        }
        if rays.names.len() > MAX_GROUPS {
            return Err(self.words.error(format!("a pipeline has at most {MAX_GROUPS} groups")));
        }
        Ok(())
    }

    fn shader_group(&mut self, rays: &mut Rays, stages: &mut Vec<Stage>) -> Result<()> {
        let name = self.words.word("a name for the group")?;
        if rays.group(name).is_some_and(|at| (at as usize) < rays.state.groups.len()) {
            return Err(self.words.error(format!("a second group is named `{name}`")));
        }
        let (mut members, mut seen) = (Vec::new(), Stages::empty());
        while self.words.peek().is_some() {
            let shader = self.reference(SHADER)?;
            let at = stages.iter().position(|it| it.shader == shader).unwrap_or_else(|| {
                let stage = self.script.shaders[shader].stage.unwrap_or(Stages::ALL);
                stages.push(Stage {
                    shader,
                    stage,
                    entry_point: "main".into(),
                    ..Stage::default()
                });
                stages.len() - 1
            });
            let stage = stages[at].stage;
            if !RAY_STAGES.contains(stage) {
                return Err(self.words.error("the shader's type does not suit the pipeline's"));
            } else if seen.contains(stage) || !seen.is_empty() && (seen | stage).intersects(GENERAL)
            {
                return Err(self
                    .words
                    .error("a group has one general shader, or hit shaders of different types"));
            }
            seen |= stage;
            members.push(at);
        }
        rays.names.insert(rays.state.groups.len(), name.to_owned());
        rays.state.groups.push(members);
        Ok(())
    }

    fn binding_table(&mut self, rays: &mut Rays) -> Result<()> {
        let (name, mut groups) = (self.words.word("a name for the table")?, Vec::new());
        while let Some(group) = self.words.next_in_block("SHADER_BINDING_TABLE")? {
            rays.group(group)
                .ok_or_else(|| self.words.error(format!("no group is named `{group}`")))?;
            groups.push(group.to_owned());
        }
        match rays.tables.insert(name.to_owned(), groups) {
            Some(_) => Err(self.words.error(format!("a second table is named `{name}`"))),
            None => Ok(()),
        }
    }

    fn libraries(&mut self, rays: &mut Rays) -> Result<()> {
        while self.words.peek().is_some() && rays.names.len() <= MAX_GROUPS {
            let number = self.reference(PIPELINE)?;
            let library = self.script.pipelines.get(number).and_then(|it| it.rays.as_ref());
            let library = library.filter(|it| it.is_library());
            let library =
                library.ok_or_else(|| self.words.error("that pipeline has no FLAGS LIBRARY"))?;
            rays.names.extend_from_slice(&library.names);
            rays.libraries.push(number);
        }
        Ok(())
    }

    /// The rest of a `RUN`.
    pub(super) fn trace(&mut self, pipeline: usize, rays: &Rays) -> Result<Command> {
        if rays.is_library() {
            return Err(self.words.error("a library cannot be run"));
        }
        let mut tables = Tables::default();
        let place = |word| ["RAYGEN", "MISS", "HIT", "CALL"].iter().position(|&it| it == word);
        while let Some(at) = self.words.peek().and_then(place) {
            self.words.next();
            let name = self.words.word("the name of a table")?;
            let table = rays
                .tables
                .get(name)
                .ok_or_else(|| self.words.error(format!("no table is named `{name}`")))?;
            tables[at] = table.iter().filter_map(|group| rays.group(group)).collect();
        }
        if tables[0].is_empty() {
            return Err(self.words.error("RUN needs a RAYGEN table with a group"));
        }
        tables[0].truncate(1);
        let mut count = || self.words.integer("three counts of rays");
        Ok(Command::Trace { pipeline, tables, size: [count()?, count()?, count()?] })
    }
}
