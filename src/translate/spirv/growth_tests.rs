//! The IR grows with the module, however its calls multiply and however many cases it has.

use super::tests::{assert_refused, glsl, try_translate};
use crate::ir::analysis::Shape::{Linear, Uniform};
use crate::ir::analysis::{Ranges, Shapes};
use crate::ir::passes::{promote, split_locals, sweep};
use crate::ir::{Function, Op, Regions, Space, verify};

const HEADER: &str = "layout(local_size_x = 64) in; layout(binding = 0) buffer B { uint b[]; };";

fn simplified(source: &str) -> Function {
    let built = try_translate(&glsl(source)).unwrap();
    let function = sweep(promote(&split_locals(&built).unwrap_or(built)));
    verify(&function, true).unwrap();
    function
}

fn count(function: &Function, is_wanted: impl Fn(Op) -> bool) -> usize {
    function.iter().filter(|(_, inst)| is_wanted(inst.op)).count()
}

fn invokes(function: &Function) -> usize {
    count(function, |op| matches!(op, Op::Invoke(_)))
}

/// Each of the functions `f1` to `f{depth}` calls the one before twice.
fn doubling(first: &str, depth: usize) -> String {
    let level = |n| format!("uint f{n}(uint x) {{ return f{0}(f{0}(x)) + x; }}\n", n - 1);
    format!("uint f0(uint x) {{ {first} }}\n{}", (1..=depth).map(level).collect::<String>())
}

/// Statements that make about this many operations of `x`.
fn work(operations: usize) -> String {
    "x = x * 3 ^ x >> 7;".repeat(operations / 3)
}

#[test]
fn calls_that_multiply_cost_a_constant_for_each_function() {
    for depth in [40, 400] {
        let functions = doubling("return x * x + 1;", depth);
        let function =
            simplified(&format!("{HEADER} {functions} void main() {{ b[0] = f{depth}(b[1]); }}"));
        assert!(function.has_routines());
        let size = function.instructions.len();
        assert!(size < 8000 + 40 * depth, "{size} instructions for {depth} functions");
    }
}

#[test]
fn a_function_is_kept_only_if_it_is_large_and_its_copies_would_be_many() {
    for (operations, calls, is_kept) in
        [(30, 300, false), (600, 4, false), (600, 12, true), (6000, 1, false), (6000, 2, true)]
    {
        let (body, main) = (work(operations), "b[0] = f(b[0]);".repeat(calls));
        let source =
            format!("{HEADER} uint f(uint x) {{ {body} return x; }} void main() {{ {main} }}");
        let expected = if is_kept { calls } else { 0 };
        assert_eq!(invokes(&simplified(&source)), expected, "{calls} calls of {operations}");
    }
}

#[test]
fn barriers_are_inlined_up_to_the_limit_but_what_they_call_is_kept() {
    let functions = doubling("barrier(); return x;", 40);
    let source = format!("{HEADER} {functions} void main() {{ f40(1); }}");
    assert_refused(&glsl(&source), "a.comp:", "with calls inlined is past Softlane's limit");

    let large = format!("uint large(uint x) {{ {} return x; }}", work(900));
    let functions = doubling("barrier(); return large(x);", 4);
    let function =
        simplified(&format!("{HEADER} {large} {functions} void main() {{ b[0] = f4(b[1]); }}"));
    assert_eq!((invokes(&function), count(&function, |op| op == Op::Barrier)), (16, 16));
}

#[test]
fn an_error_in_a_kept_function_counts_only_if_it_is_reached() {
    let source = |is_reached: bool| {
        format!(
            "layout(constant_id = 0) const bool IS_REACHED = {is_reached}; {HEADER}
            uint huge(uint x) {{ uint all[1 << 30]; return all[x]; }}
            uint f(uint x) {{ {} if (x > 9) return huge(x); return x; }}
            void main() {{ b[0] = 1; if (IS_REACHED) b[0] = f(f(b[1])); }}",
            work(6000)
        )
    };
    assert_refused(&glsl(&source(true)), "a.comp:", "an invocation's variables");
    assert_eq!(count(&simplified(&source(false)), Op::has_effect), 1);
}

#[test]
fn arguments_and_globals_keep_their_shapes_in_a_routine() {
    let function = simplified(&format!(
        "{HEADER} uint g; void f(uint x, uint at) {{ {} b[at] = x + g; b[gl_GlobalInvocationID.x + x] = 1; }}
        void main() {{ g = b[9]; f(b[0], gl_LocalInvocationIndex); f(gl_WorkGroupID.x, gl_GlobalInvocationID.x); }}",
        work(6000)
    ));
    let regions = Regions::new(&function);
    let shapes = Shapes::new(&function, &regions, &Ranges::new(&function, &regions, 16), 16);
    let parameters: Vec<_> = function.phis(regions.routines()[0]).map(|it| shapes.of(it)).collect();
    assert!(
        matches!(parameters[..], [Uniform(_), Linear { .. }, Linear { .. }, Uniform(_)]),
        "{parameters:?}"
    );
    assert_eq!(count(&function, |op| op.memory() == Some((Space::Private, 0))), 0);
}

#[test]
fn a_large_switch_nests_as_deep_as_a_search_even_if_its_cases_fall_through() {
    for (spacing, breaks_every) in [(1, 1), (1000, 1), (1, 2), (1, 1024)] {
        let case = |n: usize| {
            let end = if (n + 1).is_multiple_of(breaks_every) { "break;" } else { "" };
            format!("case {}: x = x * x + {n}; {end}\n", n * spacing)
        };
        let cases: String = (0..1024).map(case).collect();
        let function = simplified(&format!(
            "{HEADER} void main() {{ uint x = b[0]; switch (int(x)) {{ {cases} }} b[1] = x; }}"
        ));
        let regions = Regions::new(&function);
        let depth = |(value, _)| regions.crossed(value, crate::ir::Value::ROOT).count();
        let (deepest, size) = (function.iter().map(depth).max(), function.instructions.len());
        assert!(deepest <= Some(14) && size < 20 * 1024, "{deepest:?} deep, {size} instructions");
    }
}
