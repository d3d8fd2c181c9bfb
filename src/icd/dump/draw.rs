//! What a draw has that a dispatch has not: vertices, attachments and fixed-function state.

use std::fmt::Write;

use ash::vk;

use super::Refusal;
use super::capture::{Capture, MAX_BYTES};
use super::extent::{Extent, Texels};
use super::samplers::lower_case;
use crate::abi::Span;
use crate::host::memory::Region;
use crate::image::format::Format;
use crate::raster::{
    Attachment, Attribute, Blend, DepthStencil, Draw, DrawState, FixedState, RenderTarget,
};

pub struct CapturedDraw {
    /// Every draw becomes one of 32-bit indices from 0 on, with its vertex offset added.
    pub indices: Vec<u32>,
    attributes: Vec<(Attribute, u32, Extent)>,
    /// Each with what follows `AS` in its `BIND`.
    attachments: Vec<(String, Extent)>,
    state: String,
    pub run: String,
}

impl CapturedDraw {
    pub(super) fn new(
        target: &RenderTarget,
        fixed: &FixedState,
        state: &DrawState,
        draw: &Draw,
    ) -> Result<Self, Refusal> {
        let tests = fixed.depth_stencil.unwrap_or(state.depth_stencil);
        let count = target.colors.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let outputs = &fixed.colors[..count];
        let how = |at: usize| {
            outputs[at]
                .map(|it| (it.write_mask, it.blend, it.advanced.is_some(), it.other_location))
        };
        Refusal::if_any([
            (fixed.multisample != Default::default(), "multisampling"),
            (target.view_mask != 0 || target.layers > 1, "layered attachments"),
            (state.viewports.len() != 1, "several viewports"),
            (
                state.discards_primitives || state.rasterization_stream != 0,
                "a draw that is not rasterised",
            ),
            (count == 0 && target.depth.is_none(), "a pass with no attachment"),
            (
                (0..count).any(|at| how(at) != how(0) || target.colors[at].is_none()),
                "attachments that are written differently",
            ),
            (
                count > 0 && how(0).is_some_and(|it| it.2 || it.3.is_some())
                    || fixed.logic_op.is_some(),
                "such blending",
            ),
            (
                tests.tests_bounds || tests.tests_stencil && target.depth.is_none(),
                "such depth and stencil tests",
            ),
            (
                state.has_signed_depth || fixed.skips_depth_clip != fixed.clamps_depth,
                "such clipping",
            ),
            (fixed.is_last_vertex_provoking, "the last vertex as the provoking one"),
            (
                state.stipples_lines
                    || fixed.line_mode != Default::default() && !fixed.draws_triangles(),
                "such lines",
            ),
            (state.domain_origin != Default::default(), "the origin of tessellation"),
            (
                fixed.attributes.iter().any(|it| it.divisor.is_some_and(|it| it != 1)),
                "the divisor of an attribute",
            ),
        ])?;
        let vk::Rect2D { offset, extent } = target.area;
        let size = [offset.x as u32 + extent.width, offset.y as u32 + extent.height];
        let texels = |it: &Option<Attachment>| Texels::of_surface(&it.as_ref()?.surface, size);
        let colors =
            (0..count).map(|at| (format!("color LOCATION {at}"), texels(&target.colors[at])));
        let stencil = texels(&target.stencil).filter(|_| tests.tests_stencil);
        let depth = texels(&target.depth)
            .map(|it| ("depth_stencil".into(), Some(it.with_stencil(stencil))));
        let attachments = colors
            .chain(depth)
            .filter_map(|(role, it)| Some((role, Extent::Texels(Box::new(it?)))));

        let indices = indices(draw, state)?;
        let last_vertex = indices.iter().copied().filter(|&it| it != u32::MAX).max().unwrap_or(0);
        let attribute = |&attribute: &Attribute| {
            let buffer =
                state.vertex_buffers.get(attribute.binding as usize).copied().unwrap_or_default();
            let last = attribute.divisor.map_or(last_vertex, |_| {
                draw.first_instance.saturating_add(draw.instance_count - 1)
            });
            let end = u64::from(last) * u64::from(buffer.stride) + u64::from(attribute.offset);
            let size = (end + Format::of(attribute.format).map_or(0, |it| it.bytes.into()))
                .min(buffer.bytes.size.into());
            Ok((
                attribute,
                buffer.stride,
                Extent::of_span(Span { size: size as u32, ..buffer.bytes })?,
            ))
        };
        let Draw { first_instance, instance_count, .. } = draw;
        let topology = format!("{:?}", state.topology);
        Ok(Self {
            attributes: fixed.attributes.iter().map(attribute).collect::<Result<_, Refusal>>()?,
            attachments: attachments.collect(),
            state: describe(target, size, fixed, state, tests).expect("a string takes any text"),
            run: format!(
                "DRAW_ARRAY AS {topology} INDEXED START_INSTANCE {first_instance} INSTANCE_COUNT {instance_count}"
            ),
            indices,
        })
    }

    pub fn extents(&self) -> Vec<Extent> {
        self.attributes
            .iter()
            .map(|it| it.2.clone())
            .chain(self.attachments.iter().map(|it| it.1.clone()))
            .collect()
    }

    pub fn is_attachment(&self, extent: &Extent) -> bool {
        self.attachments.iter().any(|it| it.1 == *extent)
    }

    /// Its part of a `PIPELINE`.
    pub fn statements(&self, capture: &Capture) -> String {
        let attachments = self
            .attachments
            .iter()
            .map(|(role, it)| format!("  BIND BUFFER texels{} AS {role}\n", capture.locate(it).0));
        let attributes = self.attributes.iter().map(|(Attribute { location, format, offset, divisor, .. }, stride, extent)| {
            let ((index, start), rate) = (capture.locate(extent), divisor.map_or("vertex", |_| "instance"));
            let offset = start + u64::from(*offset);
            format!("  VERTEX_DATA data{index} LOCATION {location} RATE {rate} FORMAT {format:?} OFFSET {offset} STRIDE {stride}\n")
        });
        attachments.chain(attributes).collect::<String>() + "  INDEX_DATA indices\n" + &self.state
    }

    /// Whether every attribute is near enough to the start of its memory.
    pub(super) fn check(&self, capture: &Capture) -> Result<(), Refusal> {
        const MAX_OFFSET: u64 = 2047;
        let is_far = |(attribute, _, extent): &(Attribute, _, _)| {
            capture.locate(extent).1 + u64::from(attribute.offset) > MAX_OFFSET
        };
        Refusal::if_any([(
            self.attributes.iter().any(is_far),
            "vertices far inside another binding",
        )])
    }
}

fn indices(draw: &Draw, state: &DrawState) -> Result<Vec<u32>, Refusal> {
    if 4 * u64::from(draw.count) > MAX_BYTES {
        return Err(Refusal::TooLarge);
    }
    let Some(given) = draw.indices else {
        return Ok((0..draw.count).map(|at| draw.first.wrapping_add(at)).collect());
    };
    let [first, length] =
        [draw.first, draw.count].map(|it| u64::from(it) * u64::from(given.index_bytes));
    let mut bytes =
        Extent::Bytes(Region::from(given.bytes).slice(first, length).addresses()).read()?;
    bytes.resize(length as usize, 0);
    let index = |bytes: &[u8]| match super::script::little_endian(bytes) as u32 {
        index if state.restarts_primitives && index == given.restart => u32::MAX,
        index => index.wrapping_add_signed(given.vertex_offset),
    };
    Ok(bytes.chunks(given.index_bytes as usize).map(index).collect())
}

fn describe(
    target: &RenderTarget,
    [width, height]: [u32; 2],
    fixed: &FixedState,
    state: &DrawState,
    tests: DepthStencil,
) -> Result<String, std::fmt::Error> {
    let (mut text, switch) = (String::new(), |is_on| if is_on { "on" } else { "off" });
    let (viewport, scissor) =
        (state.viewports[0], state.scissors.first().copied().unwrap_or_default());
    let ([x, y], [wide, high], [near, far]) = (viewport.origin, viewport.size, viewport.depths);
    writeln!(text, "  FRAMEBUFFER_SIZE {width} {height}")?;
    writeln!(
        text,
        "  VIEWPORT {x:?} {y:?} SIZE {wide:?} {high:?} MIN_DEPTH {near:?} MAX_DEPTH {far:?}"
    )?;
    let start =
        [scissor.offset.x.max(target.area.offset.x), scissor.offset.y.max(target.area.offset.y)]
            .map(|it| it as u32);
    let end = [
        (scissor.offset.x as u32).saturating_add(scissor.extent.width).min(width),
        (scissor.offset.y as u32).saturating_add(scissor.extent.height).min(height),
    ];
    if (start, end) != ([0; 2], [width, height]) {
        let [left, top] = [0, 1].map(|axis| start[axis].min(end[axis]));
        writeln!(text, "  SCISSOR {left} {top} {} {}", end[0] - left, end[1] - top)?;
    }
    let output = fixed.colors[0].unwrap_or_default();
    let [red, green, blue, alpha] = state.blend_constants;
    let rare = [
        (
            !state.cull_mode.is_empty(),
            format!(
                "CULL_MODE {}",
                ["", "front", "back", "front_and_back"][state.cull_mode.as_raw() as usize & 3]
            ),
        ),
        (state.front_face != Default::default(), "FRONT_FACE clockwise".into()),
        (state.restarts_primitives, "PRIMITIVE_RESTART".into()),
        (state.line_width > 1.0, format!("LINE_WIDTH {:?}", state.line_width)),
        (
            fixed.polygon_mode != Default::default(),
            format!("POLYGON_MODE {}", lower_case(fixed.polygon_mode)),
        ),
        (
            state.topology == vk::PrimitiveTopology::PATCH_LIST,
            format!("PATCH_CONTROL_POINTS {}", state.patch_points),
        ),
        (
            output.write_mask != vk::ColorComponentFlags::RGBA,
            format!("WRITE_MASK {}", output.write_mask.as_raw()),
        ),
        (
            output.blend.is_some() && state.blend_constants != [0.0; 4],
            format!("BLEND_CONSTANTS {red:?} {green:?} {blue:?} {alpha:?}"),
        ),
    ];
    rare.iter().filter(|it| it.0).try_for_each(|(_, line)| writeln!(text, "  {line}"))?;
    let [test, write, clamp] =
        [tests.tests_depth && target.depth.is_some(), tests.writes_depth, fixed.clamps_depth]
            .map(switch);
    writeln!(
        text,
        "  DEPTH\n    TEST {test}\n    WRITE {write}\n    CLAMP {clamp}\n    COMPARE_OP {}",
        lower_case(tests.depth_compare)
    )?;
    if state.biases_depth {
        let bias = state.depth_bias;
        writeln!(
            text,
            "    BIAS constant {:?} clamp {:?} slope {:?}",
            bias.constant, bias.clamp, bias.slope
        )?;
    }
    writeln!(text, "  END")?;
    let faces = ["front", "back"].into_iter().zip(tests.stencil_ops).zip(state.stencil_values);
    for ((face, ops), values) in faces.filter(|_| tests.tests_stencil && target.stencil.is_some()) {
        let [fail, pass, depth_fail] = [ops.fail, ops.pass, ops.depth_fail].map(lower_case);
        writeln!(
            text,
            "  STENCIL {face}\n    TEST on\n    FAIL_OP {fail}\n    PASS_OP {pass}\n    DEPTH_FAIL_OP {depth_fail}"
        )?;
        writeln!(
            text,
            "    COMPARE_OP {}\n    COMPARE_MASK {}",
            lower_case(ops.compare),
            values.compare_mask
        )?;
        writeln!(
            text,
            "    WRITE_MASK {}\n    REFERENCE {}\n  END",
            values.write_mask, values.reference
        )?;
    }
    if let Some(blends) = output.blend {
        writeln!(text, "  BLEND")?;
        for (part, Blend { source, destination, op }) in ["COLOR", "ALPHA"].into_iter().zip(blends)
        {
            let ([source, target], op) = ([source, destination].map(lower_case), lower_case(op));
            writeln!(
                text,
                "    SRC_{part}_FACTOR {source}\n    DST_{part}_FACTOR {target}\n    {part}_OP {op}"
            )?;
        }
        writeln!(text, "  END")?;
    }
    Ok(text)
}
