//! Long shaders of any shape give code that grows with them, in pieces of a bounded size.

use crate::sandbox::{Finished, Sandbox};

/// In LLVM's instructions. A piece has up to 3,200 of its own, and loads and stores of what it shares.
const LONGEST_PIECE: usize = 8000;

fn check(body: &str, expected: impl Fn(u32) -> u32) {
    let sizes = function_sizes(body, expected);
    assert!(sizes.len() > 3 && sizes.iter().all(|&size| size <= LONGEST_PIECE), "{sizes:?}");
}

/// Checks a shader whose `body` changes `x`, which starts as the invocation's number. Returns how many
/// instructions each of LLVM's functions has.
fn function_sizes(body: &str, expected: impl Fn(u32) -> u32) -> Vec<usize> {
    let shader = format!(
        "#version 450
        layout(local_size_x = 40) in;
        layout(binding = 0) buffer Results {{ uint results[]; }};
        void main() {{ uint id = gl_GlobalInvocationID.x, x = id; {body} results[id] = x; }}\n"
    );
    let expected: String = (0..80).map(|id| format!("{} ", expected(id))).collect();
    let script = format!(
        "#!amber\nSHADER compute main GLSL\n{shader}END
        BUFFER results DATA_TYPE uint32 SIZE 80 FILL 0
        PIPELINE compute pipeline
          ATTACH main
          BIND BUFFER results AS storage DESCRIPTOR_SET 0 BINDING 0
        END
        RUN pipeline 2 1 1
        EXPECT results IDX 0 EQ {expected}\n"
    );
    let sandbox = Sandbox::new().with("a.comp", shader).with("a.amber", script);
    let mut command = sandbox.command("test --fail-on-skip a.amber");
    Finished::of(command.env("SOFTLANE_COMPILE", "eager")).succeeds();
    let llvm = sandbox.run("compile a.comp --emit llvm-opt").succeeds();
    llvm.split("\ndefine ").skip(1).map(|it| it.matches("\n  ").count()).collect()
}

fn each(count: u32, text: impl Fn(u32) -> String) -> String {
    (0..count).map(text).collect()
}

fn mix(x: u32, number: u32) -> u32 {
    (x ^ x >> 7).wrapping_mul(2 * number + 3).wrapping_add(number)
}

fn mix_code(x: &str, number: u32) -> String {
    format!("{x} = ({x} ^ {x} >> 7) * {}u + {number}u;", 2 * number + 3)
}

#[test]
fn a_tree_of_ifs() {
    fn tree(first: u32, end: u32) -> String {
        match first.midpoint(end) {
            middle if middle == first => each(3, |_| mix_code("x", first)),
            middle => format!(
                "if (key < {middle}) {{ {} }} else {{ {} }}\n",
                tree(first, middle),
                tree(middle, end)
            ),
        }
    }
    let body = format!("uint key = id * 37 % 300; {}", tree(0, 300));
    check(&body, |id| (0..3).fold(id, |x, _| mix(x, id * 37 % 300)));
}

#[test]
fn a_long_loop_that_lanes_leave_at_different_times() {
    let step = |number| {
        format!("{} if (x % 512 == 0) break; if (x % 512 == 1) continue;\n", mix_code("x", number))
    };
    check(&format!("for (uint k = 0; k < id % 5; k++) {{ {} }}", each(200, step)), |id| {
        let mut x = id;
        'rounds: for _ in 0..id % 5 {
            for number in 0..200 {
                x = mix(x, number);
                match x % 512 {
                    0 => break 'rounds,
                    1 => continue 'rounds,
                    _ => {}
                }
            }
        }
        x
    });
}

#[test]
fn a_thousand_values_that_live_across_a_barrier() {
    let set = each(1000, |number| format!("{} uint v{number} = x;\n", mix_code("x", number)));
    let used = each(1000, |number| format!("x = x * 3 + v{number};\n"));
    check(&format!("{set} barrier(); {used}"), |id| {
        let mut x = id;
        let values: Vec<_> = (0..1000)
            .map(|number| {
                x = mix(x, number);
                x
            })
            .collect();
        values.iter().fold(x, |x, &value| x.wrapping_mul(3).wrapping_add(value))
    });
}

/// The size of the code for `count` variables, of which each of as many ways out of a loop changes one.
fn size_with_breaks(count: u32) -> usize {
    let declared = each(count, |number| format!("uint v{number} = id + {number};"));
    let step = |number| {
        let mixed = mix_code(&format!("v{number}"), number);
        format!("{mixed} if ((v{number} + k) % 61 == 0) {{ x++; break; }}\n")
    };
    let used = each(count, |number| format!("x = x * 3 + v{number};"));
    let body =
        format!("{declared} for (uint k = 0; k < id % 4; k++) {{ {} }} {used}", each(count, step));
    let sizes = function_sizes(&body, |id| {
        let (mut x, mut values): (_, Vec<_>) = (id, (id..id + count).collect());
        'rounds: for k in 0..id % 4 {
            for (number, value) in (0..).zip(&mut values) {
                *value = mix(*value, number);
                if value.wrapping_add(k) % 61 == 0 {
                    x += 1;
                    break 'rounds;
                }
            }
        }
        values.iter().fold(x, |x, &value| x.wrapping_mul(3).wrapping_add(value))
    });
    sizes.iter().sum()
}

#[test]
fn exits_and_variables_do_not_multiply() {
    let [few, many] = [20, 80].map(size_with_breaks);
    assert!(many < 5 * few, "{few} and {many}");
}

#[test]
fn cases_and_variables_do_not_multiply() {
    let [few, many] = [20, 80].map(|count| {
        let declared = each(count, |number| format!("uint v{number} = id + {number};"));
        let case =
            |number| format!("case {number}: {} break;\n", mix_code(&format!("v{number}"), number));
        let used = each(count, |number| format!("x = x * 3 + v{number};"));
        let switch = |key: &str| format!("switch ({key}) {{ {} }}", each(count, case));
        let body = format!("{declared} {} {} {used}", switch("id"), switch("gl_WorkGroupID.x"));
        let sizes = function_sizes(&body, |id| {
            let mixed = |value, number, key| if number == key { mix(value, number) } else { value };
            let value = |number| mixed(mixed(id + number, number, id), number, id / 40);
            (0..count).fold(id, |x, number| x.wrapping_mul(3).wrapping_add(value(number)))
        });
        sizes.iter().sum::<usize>()
    });
    assert!(many < 5 * few, "{few} and {many}");
}
