//! A word that goes with each value, through its phis too.

use rustc_hash::FxHashMap;

use super::Context;
use crate::ir::{Expr, Op, Value};

#[derive(Default)]
pub struct Carrier {
    /// The word of each old value, as a value of the new function. One that has none has 0.
    words: FxHashMap<Value, Value>,
    /// The variable that carries the word of each phi.
    phis: FxHashMap<Value, Value>,
    replaced: Vec<Replaced>,
}

/// A word that a mark has replaced, until the end of the arm or region that the mark is in.
struct Replaced {
    region: Value,
    subject: Value,
    word: Option<Value>,
}

impl Carrier {
    pub fn get(&self, value: Value) -> Option<Value> {
        self.words.get(&value).copied()
    }

    pub fn of<'r>(&self, cx: Context<'r>, value: Value) -> Expr<'r> {
        self.get(value).map_or(cx.b.u32(0), |word| cx.b.expr(word))
    }

    /// The greatest.
    pub fn of_any<'r>(&self, cx: Context<'r>, values: &[Value]) -> Expr<'r> {
        values.iter().fold(cx.b.u32(0), |any, &value| any.umax(self.of(cx, value)))
    }

    pub fn of_phi<'r>(&self, cx: Context<'r>, phi: Value) -> Expr<'r> {
        cx.variable(self.phis[&phi]).get()
    }

    pub fn set(&mut self, value: Value, word: Expr) {
        self.words.insert(value, word.value());
    }

    pub fn replace(&mut self, cx: Context, mark: Value, subject: Value, word: Expr) {
        let (region, word) =
            (cx.shader.regions.parent(mark), self.words.insert(subject, word.value()));
        self.replaced.push(Replaced { region, subject, word });
    }

    /// It must see every marker, exit and invoke. Only the phis that `may_have` a word get one.
    pub fn follow(&mut self, cx: Context, value: Value, may_have: impl Fn(Value) -> bool) {
        let (b, function, regions) = (cx.b, cx.shader.function, cx.shader.regions);
        let inst = &function[value];
        if inst.op.opens_region() {
            for phi in
                function.phis(regions.phi_marker(function, value)).filter(|&phi| may_have(phi))
            {
                self.phis.insert(phi, b.variable(b.u32(0)).value());
            }
        }
        match inst.op {
            Op::Loop => self.feed_phis(cx, value, &inst.args),
            Op::Exit(target) | Op::Invoke(target) => self.feed_phis(cx, target, &inst.args),
            Op::Else | Op::End => {
                let region = regions.parent(value);
                while let Some(Replaced { subject, word, .. }) =
                    self.replaced.pop_if(|it| it.region == region)
                {
                    _ = match word {
                        Some(word) => self.words.insert(subject, word),
                        None => self.words.remove(&subject),
                    };
                }
            }
            _ => {}
        }
    }

    fn feed_phis(&self, cx: Context, region: Value, operands: &[Value]) {
        let function = cx.shader.function;
        for (phi, &operand) in
            function.phis(cx.shader.regions.phi_marker(function, region)).zip(operands)
        {
            if let Some(&variable) = self.phis.get(&phi) {
                cx.variable(variable).set(self.of(cx, operand));
            }
        }
    }
}
