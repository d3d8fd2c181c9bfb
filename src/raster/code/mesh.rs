//! The kernels of task and mesh shaders. When the shader has ended, its invocations share the work of moving
//! what it has left in workgroup memory.
//!
//! The rasteriser knows only outputs of vertices. So a primitive with outputs of its own gets a copy of its
//! provoking vertex, which has them too. With a layer or a viewport it gets copies of all, so that they agree.

use std::ops::Range;

use rspirv::spirv::BuiltIn;

use super::outputs::{self, Consumer, VertexLayout, store_words};
use super::{StageSource, arguments, context, element, field, load_array};
use crate::ir::{Builder, Expr, Function, Pointer, Space, Type};
use crate::raster::front::MeshPlan;
use crate::raster::kinds::{MeshArguments, MeshKind, MeshPrimitive};
use crate::raster::modes::MeshModes;
use crate::raster::records::DrawContext;
use crate::translate::spirv::{Interpolation, MeshOutputs, Outputs, Stage, Word};

pub fn build_task(source: StageSource) -> Function {
    let (b, left) = (builder(source), &source.code.mesh);
    let stage = Workgroup::new(&b, source);
    source.code.link(&b, &stage);
    b.barrier();
    let counts: [_; 3] = load_array(&left.counts(&b), Type::I32);
    b.when(b.invocation_index().eq(0), || store_words(&stage.counts(), &counts));
    let payload = stage.payload_in(Space::Buffer);
    stage.for_each(b.u32(left.payload_bytes() / 4), |word, _| {
        payload.index(word, 4).store(left.payload(&b).index(word, 4).load(Type::I32));
    });
    b.finish()
}

pub fn build(
    source: StageSource,
    modes: MeshModes,
    is_last_provoking: bool,
    consumer: Consumer,
) -> (Function, MeshPlan) {
    let (b, left) = (builder(source), &source.code.mesh);
    let stage = Workgroup::new(&b, source);
    source.code.link(&b, &stage);

    let copied = copied_corners(left, modes, is_last_provoking, consumer);
    let (copies, shares) = (copied.len() as u32, copied.len() < modes.corners as usize);
    let given = || {
        let [vertices, primitives] = load_array(&left.counts(&b), Type::I32);
        let vertices = vertices.umin(modes.max_vertices);
        (vertices, vertices * u32::from(shares), primitives.umin(modes.max_primitives))
    };
    let starts = left.counts(&b).offset(16);
    b.when(b.invocation_index().eq(0), || {
        let ((_, shared, primitives), before @ [x, y]) =
            (given(), load_array(&stage.counts(), Type::I32));
        store_words(&starts, &before);
        store_words(&stage.counts(), &[x + shared + primitives * copies, y + primitives]);
    });
    b.barrier();

    let ((vertices, shared, primitives), [first_vertex, first_primitive]) =
        (given(), load_array(&starts, Type::I32));
    let arrays = field!(stage.arguments, MeshArguments, outputs);
    let mut layout = VertexLayout::default();
    if shares {
        stage.for_each(shared, |vertex, first| {
            let place =
                |array, stride| stage.own(element(array, first_vertex + first, stride), stride);
            layout = outputs::store(&left.load(Some(vertex), None), consumer, &arrays, place);
        });
    }
    stage.for_each(primitives, |number, first| {
        let own = left.load(None, Some(number));
        let indices = indices(&b, &own, modes.corners);
        let mut places = indices.map(|index| first_vertex + index);
        for (copy, corner) in (0u32..).zip(copied.clone()) {
            let place = |array, stride| {
                let start = element(array, first_vertex + shared + first * copies + copy, stride);
                stage.own(start, copies as usize * stride)
            };
            let merged = left.load(Some(indices[corner]), Some(number));
            layout = outputs::store(&merged, consumer, &arrays, place);
            places[corner] = first_vertex + shared + number * copies + copy;
        }
        let [p, q, r] =
            [0, 1, 2].map(|corner| places[corner.min(modes.corners as usize - 1)] & 0xFFFF);
        let built_in = |name| own.get(Word::BuiltIn(name, 0));
        let is_wanted = built_in(BuiltIn::CullPrimitiveEXT).map_or(b.bool(true), |it| it.eq(0));
        let is_kept = is_wanted & indices[0].umax(indices[1]).umax(indices[2]).ult(vertices);
        let words = [
            p | q << 16,
            is_kept.select(r | 1 << 16, 0),
            built_in(BuiltIn::PrimitiveId).unwrap_or(number),
            b.u32(0),
        ];
        let (all, stride) = (
            field!(stage.arguments, MeshArguments, primitives).load(Type::I64),
            size_of::<MeshPrimitive>(),
        );
        store_words(&stage.own(element(all, first_primitive + first, stride), stride), &words);
    });
    let vertices = modes.max_vertices * u32::from(shares) + modes.max_primitives * copies;
    (b.finish(), MeshPlan { modes, vertices, payload_bytes: left.payload_bytes(), layout })
}

fn builder(source: StageSource) -> Builder {
    Builder::new(invocations(source), source.lanes())
}

fn invocations(source: StageSource) -> u32 {
    source.entry.workgroup_size.map_or(1, |size| size.iter().product())
}

fn copied_corners(
    left: &MeshOutputs,
    modes: MeshModes,
    is_last_provoking: bool,
    consumer: Consumer,
) -> Range<usize> {
    let corners = modes.corners as usize;
    let is_destination =
        |word| matches!(word, Word::BuiltIn(BuiltIn::Layer | BuiltIn::ViewportIndex, _));
    let is_read = |word| match consumer {
        Consumer::Rasterizer { varyings: Some(varyings), .. } => varyings.contains(&word),
        _ => matches!(word, Word::Location { .. }),
    };
    let provoking = if is_last_provoking { corners - 1 } else { 0 };
    match left.primitive_words().any(is_destination) {
        true => 0..corners,
        false => provoking..provoking + usize::from(left.primitive_words().any(is_read)),
    }
}

/// Those of a primitive's vertices. The ones that it lacks are 0.
fn indices<'b>(b: &'b Builder, primitive: &Outputs<'b>, corners: u32) -> [Expr<'b>; 3] {
    let names = [
        BuiltIn::PrimitivePointIndicesEXT,
        BuiltIn::PrimitiveLineIndicesEXT,
        BuiltIn::PrimitiveTriangleIndicesEXT,
    ];
    [0, 1, 2]
        .map(|at| primitive.get(Word::BuiltIn(names[corners as usize - 1], at)).unwrap_or(b.u32(0)))
}

struct Workgroup<'b> {
    b: &'b Builder,
    arguments: Pointer<'b>,
    invocations: u32,
    payload_bytes: u32,
}

impl<'b> Workgroup<'b> {
    fn new(b: &'b Builder, source: StageSource) -> Self {
        let (invocations, payload_bytes) = (invocations(source), source.code.mesh.payload_bytes());
        Self { b, arguments: arguments::<MeshKind>(b), invocations, payload_bytes }
    }

    fn counts(&self) -> Pointer<'b> {
        let address = field!(self.arguments, MeshArguments, counts).load(Type::I64);
        Pointer::new(Space::Buffer, address, self.b.u32(size_of::<[u32; 3]>() as u32))
    }

    fn payload_in(&self, space: Space) -> Pointer<'b> {
        let address = field!(self.arguments, MeshArguments, payload).load(Type::I64);
        Pointer::new(space, address, self.b.u32(self.payload_bytes))
    }

    /// Runs `body` for each number below `count`. It also gets the number that the first invocation has.
    fn for_each(&self, count: Expr<'b>, body: impl FnOnce(Expr<'b>, Expr<'b>)) {
        self.b.count_to((count + (self.invocations - 1)).udiv(self.invocations), |round| {
            let first = round * self.invocations;
            let number = first + self.b.invocation_index();
            self.b.when(number.ult(count), || body(number, first));
        });
    }

    /// The invocation's element of an array, where `start` is that of the first.
    fn own(&self, start: Expr<'b>, stride: usize) -> Pointer<'b> {
        Pointer::new(Space::Buffer, start, self.b.u32(self.invocations * stride as u32))
            .index(self.b.invocation_index(), stride as u32)
    }
}

impl<'b> Stage<'b> for Workgroup<'b> {
    fn input(&self, word: Word, _: Interpolation<'b>) -> Option<Expr<'b>> {
        let place = match word {
            Word::BuiltIn(BuiltIn::NumWorkgroups, axis) => {
                field!(self.arguments, MeshArguments, group_count).offset(4 * axis)
            }
            Word::BuiltIn(BuiltIn::DrawIndex, _) => {
                field!(context(self.b), DrawContext, draw_index)
            }
            Word::BuiltIn(BuiltIn::ViewIndex, _) => field!(self.arguments, MeshArguments, view),
            _ => return None,
        };
        Some(place.load(Type::I32))
    }

    fn payload(&self) -> Option<Pointer<'b>> {
        Some(self.payload_in(Space::Constant))
    }
}
