//! `IMAGE`, `SAMPLER`, and buffers with a `FORMAT`.

use ash::vk::{self, ImageViewType as View};

use super::{BUFFER, Parser, SAMPLER};
use crate::amber::Result;
use crate::amber::element::{Element, Layout};
use crate::amber::script::Buffer;
use crate::data::texels::Texels;
use crate::format::Format;
use crate::memory;
use crate::vulkan::{ImageInfo, Levels, MAX_BUFFER_BYTES, Sampler};

impl Parser<'_> {
    pub(super) fn image(&mut self) -> Result<()> {
        let (line, name) = (self.words.line, self.declare(BUFFER, self.script.buffers.len())?);
        self.words.choice(&[("FORMAT", ()), ("DATA_TYPE", ())])?;
        let (element, format) = self.format()?;
        let mut image = ImageInfo::flat(format.clone(), [0, 1], Default::default());
        while self.levels_or_samples(&mut image)?
            || self.dimension(&mut image)?
            || self.view(&mut image)?
        {}
        let ([width, height, depth], layers) = (image.extent, image.layers);
        let fits = match image.view_type {
            View::TYPE_1D => [height, depth, layers] == [1; 3],
            View::TYPE_1D_ARRAY => [height, depth] == [1; 2],
            View::TYPE_2D => [depth, layers] == [1; 2],
            View::TYPE_3D => layers == 1,
            View::CUBE => [depth, layers] == [1, 6],
            _ => depth == 1,
        };
        if !fits || image.stored_texels() == 0 {
            return Err(self.words.error(format!(
                "the image cannot be {width}x{height}x{depth}{}",
                if layers == 1 { String::new() } else { format!(" with {layers} layers") }
            )));
        }
        let mut contents = if self.words.accept("DATA") {
            self.data(&element)?
        } else if self.words.peek().is_some() {
            self.initializer(&element, image.stored_texels())?
        } else {
            self.zeros(image.stored_texels().saturating_mul(element.size))?
        };
        let (found, texels) = (contents.len() / element.size, image.stored_texels());
        if found != texels {
            return Err(self
                .words
                .error(format!("the image has {texels} texels, but data for {found}")));
        }
        contents.resize(contents.len().max(image.bytes()), 0);
        let (format, image) = (Some(format), Some(image));
        self.script.buffers.push(Buffer { line, name, element, contents, format, image });
        Ok(())
    }

    /// Reads what follows `BUFFER name FORMAT`. Without a file, its use decides its size.
    pub(super) fn format_buffer(&mut self, name: String) -> Result<()> {
        let line = self.words.line;
        let (element, format) = self.format()?;
        let mut image = ImageInfo::flat(format.clone(), [0, 0], Default::default());
        let mut contents = Vec::new();
        loop {
            if self.words.accept("FILE") {
                let is_png = self.words.accept("PNG")
                    || !matches!(self.words.peek(), Some("TEXT" | "BINARY"));
                contents =
                    if is_png { self.png(&mut image) } else { self.file_contents(&element) }?;
            } else if !self.levels_or_samples(&mut image)? {
                break;
            }
        }
        let (format, image) = (Some(format), Some(image));
        self.script.buffers.push(Buffer { line, name, element, contents, format, image });
        Ok(())
    }

    fn png(&mut self, image: &mut ImageInfo) -> Result<Vec<u8>> {
        let (path, file) = self.file(MAX_BUFFER_BYTES as u64)?;
        let read = Texels::of_png(&file).and_then(|texels| {
            image.extent = [texels.dimensions[1] as u32, texels.dimensions[0] as u32, 1];
            texels.encode(&image.format)
        });
        read.map_err(|error| self.words.error(format!("{}: {error:#}", path.display())))
    }

    /// Reads a format, or a data type that has one.
    pub(super) fn format(&mut self) -> Result<(Element, Format)> {
        let name = self.words.word("a format")?;
        let element = self.element(name, Layout::Std430, None).ok();
        let format = Format::named(name).or_else(|| element.as_ref()?.format());
        element.zip(format).ok_or_else(|| self.words.unexpected(name, "a format"))
    }

    /// Whether there was such an option to read.
    fn levels_or_samples(&mut self, image: &mut ImageInfo) -> Result<bool> {
        if let Some(levels) = self.words.option("MIP_LEVELS", "a number of levels")? {
            image.levels = Levels::Mirrored(levels);
        } else if let Some(samples) = self.words.option("SAMPLES", "a number of samples")? {
            if !samples.is_power_of_two() || samples > 64 {
                return Err(self.words.error("SAMPLES is a power of two up to 64"));
            }
            image.samples = samples;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether there was a dimensionality or the length of a side to read.
    fn dimension(&mut self, image: &mut ImageInfo) -> Result<bool> {
        use vk::ImageViewType as Type;
        let axes = [
            ("DIM_1D", Type::TYPE_1D, "WIDTH"),
            ("DIM_2D", Type::TYPE_2D, "HEIGHT"),
            ("DIM_3D", Type::TYPE_3D, "DEPTH"),
        ];
        for (length, (dimensionality, view_type, side)) in image.extent.iter_mut().zip(axes) {
            if self.words.accept(dimensionality) {
                image.view_type = view_type;
                return Ok(true);
            }
            if let Some(texels) = self.words.option(side, "a number of texels")? {
                *length = texels;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether there was one of Softlane's own options to read.
    fn view(&mut self, image: &mut ImageInfo) -> Result<bool> {
        if let Some(layers) = self.words.option("LAYERS", "a number of layers")? {
            image.layers = layers;
        } else if let Some(levels) = self.words.option("STORED_LEVELS", "a number of levels")? {
            image.levels = Levels::Stored(levels);
        } else if self.words.accept("VIEW") {
            image.view_type = self.words.choice(&[
                ("1d_array", View::TYPE_1D_ARRAY),
                ("2d_array", View::TYPE_2D_ARRAY),
                ("cube", View::CUBE),
                ("cube_array", View::CUBE_ARRAY),
            ])?;
        } else if self.words.accept("SWIZZLE") {
            let mut source =
                || self.words.enumerant("r, g, b, a, zero or one", vk::ComponentSwizzle::from_raw);
            image.swizzle =
                vk::ComponentMapping { r: source()?, g: source()?, b: source()?, a: source()? };
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn zeros(&self, bytes: usize) -> Result<Vec<u8>> {
        if bytes > MAX_BUFFER_BYTES {
            return Err(self
                .words
                .error(format!("an image holds at most {MAX_BUFFER_BYTES} bytes")));
        }
        memory::zeros(bytes).map_err(|error| self.words.error(error))
    }

    pub(super) fn sampler(&mut self) -> Result<()> {
        self.declare(SAMPLER, self.samplers.len())?;
        let words = &mut self.words;
        let mut sampler = Sampler::default().max_lod(1.0);
        while let Some(keyword) = words.next() {
            let mut filter = || words.enumerant("a filter", vk::Filter::from_raw);
            sampler = match keyword {
                "MAG_FILTER" => sampler.mag_filter(filter()?),
                "MIN_FILTER" => sampler.min_filter(filter()?),
                "ADDRESS_MODE_U" | "ADDRESS_MODE_V" | "ADDRESS_MODE_W" => {
                    let mode =
                        words.enumerant("an address mode", vk::SamplerAddressMode::from_raw)?;
                    match keyword {
                        "ADDRESS_MODE_U" => sampler.address_mode_u(mode),
                        "ADDRESS_MODE_V" => sampler.address_mode_v(mode),
                        _ => sampler.address_mode_w(mode),
                    }
                }
                "BORDER_COLOR" => sampler
                    .border_color(words.enumerant("a border colour", vk::BorderColor::from_raw)?),
                "MIPMAP_MODE" => sampler
                    .mipmap_mode(words.enumerant("a filter", vk::SamplerMipmapMode::from_raw)?),
                "LOD_BIAS" => sampler.mip_lod_bias(words.float("a bias")?),
                "ANISOTROPY" => {
                    sampler.anisotropy_enable(true).max_anisotropy(words.float("a ratio")?)
                }
                "MIN_LOD" => sampler.min_lod(words.float("a level of detail")?),
                "MAX_LOD" => sampler.max_lod(words.float("a level of detail")?),
                "NORMALIZED_COORDS" => sampler.unnormalized_coordinates(false),
                "UNNORMALIZED_COORDS" => {
                    sampler.unnormalized_coordinates(true).min_lod(0.0).max_lod(0.0)
                }
                "COMPARE" => sampler.compare_enable(words.switch()? == vk::TRUE),
                "COMPARE_OP" => {
                    sampler.compare_op(words.enumerant("a comparison", vk::CompareOp::from_raw)?)
                }
                _ => return Err(words.unexpected(keyword, "a setting of SAMPLER")),
            };
        }
        if sampler.max_lod < sampler.min_lod {
            return Err(words.error("MAX_LOD is below MIN_LOD"));
        }
        self.samplers.push(sampler);
        Ok(())
    }
}
