//! `debugPrintfEXT`.

use std::sync::Arc;

use super::{Check, Context};
use crate::abi::CallFrame;
use crate::check::printf::Format;
use crate::check::probes::{Action, HEADER_WORDS};
use crate::ir::marks::Mark;
use crate::ir::{Op, Value};

const WORDS_PER_CALL: usize = CallFrame::MAX_WORDS - HEADER_WORDS;

pub struct Prints;

impl Check for Prints {
    fn before(&mut self, cx: Context, mark: Value) {
        let (shader, inst) = (cx.shader, &cx.shader.function[mark]);
        let Op::Mark(Mark::Print, _) = inst.op else { return };
        let module = shader.origins.module;
        let operands = module.binary.instruction(inst.position).operands;
        let Some((&text, arguments)) = operands[2..].split_first() else { return };
        let Some(text) = module.binary.string(text) else { return };
        let arguments = arguments.iter().filter_map(|&id| module.numbers_of(id)).collect();
        let format = Arc::new(Format { text, arguments });
        let words: Vec<_> = shader.marked(mark).iter().map(|&word| cx.get(word)).collect();
        cx.when(mark, cx.b.bool(true), || {
            for from in (0..words.len().max(1)).step_by(WORDS_PER_CALL) {
                let site = shader.add_site(inst.position, Action::Print(format.clone(), from));
                cx.call(cx.b.u32(site), &words[from..words.len().min(from + WORDS_PER_CALL)]);
            }
        });
    }
}
