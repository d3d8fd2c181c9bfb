//! Stamps the device memory that a shader touches, and doubts what is unwritten, destroyed, or stamped
//! by a command that no barrier has ordered.
//!
//! Without the race check, one test skips all of that for a command whose memory is all written. So the
//! accesses of a straight run wait, and share that test.

use std::mem::offset_of;

use super::accesses::{self, Access};
use super::locate::{self, Located};
use super::{Check, Context};
use crate::abi::Resources;
use crate::check::Kind;
use crate::check::monitor::Board;
use crate::check::probes::{Action, Verb};
use crate::check::shadow::block::plane;
use crate::check::shadow::stamp::{ALL_BYTES, Scope, Stamp};
use crate::check::shadow::table::field;
use crate::ir::passes::{promote, rewrite, sweep};
use crate::ir::{Expr, Function, Input, Op, Pointer, Space, Type, Value};

#[derive(Default)]
pub struct History {
    /// Each with its index and the length of its array.
    waiting: Vec<(Access, [Value; 2])>,
}

/// An access, in the new function.
struct Touch<'r> {
    real: Pointer<'r>,
    bytes: Expr<'r>,
    /// How many words it has, and which bytes of each.
    words: u32,
    mask: Expr<'r>,
    verb: Verb,
    element: [Expr<'r>; 2],
}

impl Check for History {
    fn before_invocation(&mut self, cx: Context) {
        self.flush(cx);
    }

    fn before(&mut self, cx: Context, value: Value) {
        let (shader, op) = (cx.shader, cx.shader.function[value].op);
        if value == Value::ROOT && shader.request.kinds.has(Kind::Race) {
            Located::prepare(cx);
        }
        for access in shader.accesses().due_at(value).filter(|it| it.address.space == Space::Buffer)
        {
            self.waiting
                .push((access.clone(), cx.element_or_none(access.first()).map(Expr::value)));
        }
        // What others may wait for comes after the stamps, and a read is judged by what it has found.
        let must_flush = match op {
            Op::Store(access) if access.space == Space::Buffer && !access.volatile => {
                self.waiting.iter().any(|(access, _)| access.verb == Verb::Read)
            }
            Op::Store(access) => access.volatile,
            Op::Mark(..) => false,
            _ => op.is_control() || op.has_effect() && !matches!(op, Op::Load(_)),
        };
        if must_flush {
            self.flush(cx);
        }
        if let Some(verb) = accesses::image_verb(shader, value) {
            cx.when(value, has_doubts(cx), || touch_texel(cx, value, verb));
        }
    }
}

impl History {
    fn flush(&mut self, cx: Context) {
        if self.waiting.is_empty() {
            return;
        }
        let b = cx.b;
        b.when(has_doubts(cx) & cx.is_real(), || {
            for (access, element) in self.waiting.drain(..) {
                let (real, bytes) = (cx.pointer(&access.address), b.u32(access.bytes));
                let mask = if access.bytes < 4 {
                    locate::byte_mask(&real, bytes)
                } else {
                    b.u32(ALL_BYTES)
                };
                let (words, element) = (access.bytes.div_ceil(4), element.map(|it| b.expr(it)));
                let touch = Touch { real, bytes, words, mask, verb: access.verb, element };
                touch.write(cx, access.first(), cx.is_reached(access.first()));
            }
        });
    }
}

/// Instrumented code as it is for a command with no doubts, if that differs. It optimises far better.
pub fn without_doubts(function: &Function) -> Option<Function> {
    let loads_from = |value: Value, offset: usize| {
        let address = matches!(function[value].op, Op::Load(_)).then(|| function.address(value));
        address.filter(|it| it.offset as usize == offset && it.terms.is_empty()).map(|it| it.base)
    };
    let is_flag = |value: Value| {
        let context = loads_from(value, offset_of!(Board, has_doubts))
            .and_then(|it| loads_from(it, offset_of!(Resources, monitor)));
        context.is_some_and(|it| function[it].op == Op::Input(Input::Context))
    };
    let has_flag = function.iter().any(|(value, _)| is_flag(value));
    has_flag.then(|| {
        sweep(promote(&rewrite(function, |new, value| is_flag(value).then(|| new.builder.u32(0)))))
    })
}

fn has_doubts(cx: Context<'_>) -> Expr<'_> {
    match cx.shader.request.kinds.has(Kind::Race) {
        true => cx.b.bool(true),
        false => cx.board(offset_of!(Board, has_doubts), Type::I32).ne(0),
    }
}

/// A read is judged by the first word of its texel.
fn touch_texel(cx: Context, value: Value, verb: Verb) {
    let (b, Some(texel)) = (cx.b, accesses::texel(cx, value)) else { return };
    let (mask, bytes) = (locate::byte_mask(&texel.pointer, texel.bytes), texel.bytes.umin(4));
    let touch_word = |number| {
        let touch = Touch {
            real: texel.pointer.index(number, 4),
            bytes,
            words: 1,
            mask,
            verb,
            element: [b.u32(0); 2],
        };
        touch.write(cx, value, texel.is_found);
    };
    if verb == Verb::Read {
        touch_word(b.u32(0))
    } else {
        b.count_to((texel.bytes + 3) >> 2, touch_word)
    }
}

impl<'r> Touch<'r> {
    fn write(&self, cx: Context<'r>, access: Value, happens: Expr<'r>) {
        let (b, shader, Self { real, verb, .. }) = (cx.b, cx.shader, self);
        let (kinds, scope, is_flag) =
            (shader.request.kinds, shader.stage.scope(), shader.is_flag(access));
        let located = Located::new(cx, real.base(), real.size());
        b.when(happens & located.size.ne(0), || {
            let cells = |plane| {
                let first = located.cell(plane, real, 4);
                (0..self.words).map(move |word| first.offset(4 * word))
            };
            let load = |plane| Vec::from_iter(cells(plane).map(|cell| cell.load(Type::I32)));
            let (written, floor) =
                (load(plane::WRITTEN), located.word(field::FLOOR).load(Type::I32));
            let is_misused =
                |stamp: Expr<'r>| match *verb != Verb::Write && kinds.has(Kind::Uninitialized) {
                    true => stamp.ult(floor),
                    false => stamp.ult(floor) & (stamp | floor >> 31).ne(0),
                };
            let mut doubts: Vec<_> = written.iter().copied().map(is_misused).collect();
            if kinds.has(Kind::Race) {
                let least =
                    offset_of!(Board, least_unordered) + 4 * usize::from(scope == Scope::Painting);
                let read = if *verb == Verb::Read { Vec::new() } else { load(plane::READ) };
                let is_unordered =
                    |&it: &Expr<'r>| it.uge(cx.board(least, Type::I32)) & !cx.is_own_stamp(it);
                doubts.extend(written.iter().chain(&read).map(is_unordered));
            }
            let site = shader.site_for(access, Action::Touch(*verb, is_flag));
            b.when(doubts.into_iter().fold(b.bool(false), |any, it| any | it), || {
                cx.call(
                    b.u32(site),
                    &[&locate::in_words(real, self.bytes)[..], &self.element].concat(),
                );
            });
            let stamp = cx.stamp(Stamp::new(site, scope, is_flag)) | self.mask;
            let store = |plane| cells(plane).for_each(|cell| cell.store(stamp));
            // Threads share much of what they read, and must not keep writing to its shadow.
            match verb {
                Verb::Write => store(plane::WRITTEN),
                Verb::Access => b.when(written[0].ne(stamp), || store(plane::WRITTEN)),
                Verb::Read if kinds.has(Kind::Race) => {
                    let is_own = load(plane::READ).into_iter().map(|it| cx.is_own_stamp(it));
                    b.when(!is_own.fold(b.bool(true), |all, it| all & it), || store(plane::READ))
                }
                Verb::Read => {}
            }
        });
    }
}
