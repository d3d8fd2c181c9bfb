//! Derivatives where lanes are missing: their values in each tier, and what checked mode says.

use crate::calls::LARGE;
use crate::sandbox::{Finished, Sandbox};

const SIDE: usize = 4;
/// `at` is the pixel, and `first` and `second` are the first two of each quad.
const PRELUDE: &str = "#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) out vec4 color;
layout(binding = 0) buffer Data { float data[]; };
layout(binding = 1) uniform sampler2D picture;
void shade();
void main() { color = vec4(data[0] * textureSize(picture, 0).x); shade(); }
#define main shade
#define at floor(gl_FragCoord.xy)
#define first (mod(at, 2) == vec2(0, 0))
#define second (mod(at, 2) == vec2(1, 0))
#define loaded data[int(at.y) * 4 + int(at.x)]
";

/// Draws over -1s, with the square of each pixel's number in `data`.
fn draw(sandbox: &Sandbox, options: &str, variable: (&str, &str)) -> Finished {
    let squares: Vec<_> = (0..SIDE * SIDE).map(|number| (number * number).to_string()).collect();
    let arguments = format!(
        "draw a.frag --size {SIDE}x{SIDE} --frame-format rgba32f --clear=-1,-1,-1 -o frame.raw \
         -i picture=zeros:8x8 -b data={} {options}",
        squares.join(",")
    );
    Finished::of(sandbox.command(&arguments).env(variable.0, variable.1))
}

fn shader(source: &str) -> Sandbox {
    Sandbox::new().with("a.frag", format!("{PRELUDE}{source}"))
}

/// Red and green in the first quad, which must be the same in every tier.
fn first_quad(source: &str) -> [[f32; 2]; 4] {
    let sandbox = shader(source);
    let settings =
        [("SOFTLANE_COMPILE", "never"), ("SOFTLANE_COMPILE", "eager"), ("SOFTLANE_CHECK", "1")];
    let [interpreted, compiled, checked] = settings.map(|variable| {
        draw(&sandbox, "", variable).succeeds();
        sandbox.read("frame.raw")
    });
    assert!(interpreted == compiled && interpreted == checked, "{source}");
    [0, 1, SIDE, SIDE + 1].map(|pixel| bytemuck::pod_read_unaligned(&compiled[16 * pixel..][..8]))
}

const NOT_DRAWN: [f32; 2] = [-1.0; 2];
const BOTH_WAYS: &str = "color = vec4(dFdx(loaded), dFdy(loaded), 0, 0);";

#[test]
fn a_plain_derivative_is_coarse() {
    assert_eq!(first_quad(&format!("void main() {{ {BOTH_WAYS} }}")), [[1.0, 16.0]; 4]);
    let fine = "void main() { color = vec4(dFdxFine(loaded), dFdyFine(loaded), 0, 0); }";
    assert_eq!(first_quad(fine), [[1.0, 16.0], [1.0, 24.0], [9.0, 16.0], [9.0, 24.0]]);
}

#[test]
fn a_discarded_lane_goes_on_as_a_helper() {
    for discard in [
        "if (first) discard;",
        "if (!first) {} else discard;",
        "if (at.y == 0) { if (at.x == 0) discard; }",
        "if (first) end();",
        "switch (int(at.x + 4 * at.y)) { case 0: discard; case 7: break; }",
        "for (int i = 0; i < data[2]; i++) if (first && i == 1) discard;",
    ] {
        let source = format!("void end() {{ discard; }} void main() {{ {discard} {BOTH_WAYS} }}");
        assert_eq!(first_quad(&source), [NOT_DRAWN, [1.0, 16.0], [1.0, 16.0], [1.0, 16.0]]);
    }
}

#[test]
fn a_discarded_lane_writes_nothing() {
    let source = "void main() {
        if (first) discard;
        if (first) data[15] = 0;
        color = vec4(dFdx(at.x), data[15], 0, 0);
    }";
    assert_eq!(first_quad(source)[1], [1.0, 225.0]);
}

#[test]
fn a_discard_ends_the_loops_around_it_and_after_it() {
    for body in [
        "if (first) for (;;) if (data[1] > 0) discard;",
        "for (;;) { if (!first) break; if (data[1] > 0) discard; }",
        "if (first) discard; while (first) if (data[1] < 0) break;",
        "float x = 0; while (x >= 0 && (first || x < 3)) { x += dFdx(at.x); if (x > 5) discard; }",
    ] {
        let source = format!("void main() {{ {body} color = vec4(dFdx(at.x), 2, 0, 0); }}");
        assert_eq!(first_quad(&source), [NOT_DRAWN, [1.0, 2.0], [1.0, 2.0], [1.0, 2.0]]);
    }
    let all = "void main() { for (;;) { color.x += dFdx(at.x); if (data[1] > 0) discard; } }";
    assert_eq!(first_quad(all), [NOT_DRAWN; 4]);
}

#[test]
fn an_inactive_lane_has_what_follows_from_its_earlier_values() {
    let source = "void main() {
        float x = loaded;
        color = vec4(7);
        if (second) return;
        for (int i = 0; i < 1 + at.y; i++) {
            x += x * data[1];
            color = vec4(dFdx(x * x), dFdy(x), 0, 0);
        }
    }";
    assert_eq!(first_quad(source), [[4.0, 32.0], [7.0; 2], [16.0, 64.0], [16.0, 64.0]]);
}

#[test]
fn an_inactive_lane_has_its_inputs_and_arguments_in_a_function_that_is_not_inlined() {
    let source = format!(
        "{LARGE}
        float scale;
        float slope(float x) {{ LARGE return dFdx(at.x * scale + x); }}
        void main() {{
            float x = loaded;
            scale = data[2];
            color = vec4(7);
            if (!first) return;
            color = vec4(slope(x), slope(0) + dFdx(at.x), 0, 0);
        }}"
    );
    assert_eq!(first_quad(&source), [[5.0; 2], [7.0; 2], [7.0; 2], [7.0; 2]]);
}

#[test]
fn a_value_that_a_lane_lacks_is_taken_from_the_other_side_of_the_quad_or_has_no_slope() {
    let after = |condition| {
        first_quad(&format!(
            "void main() {{ color = vec4(7); if ({condition}) return; {BOTH_WAYS} }}"
        ))
    };
    assert_eq!(after("first"), [[7.0; 2], [9.0, 24.0], [9.0, 24.0], [9.0, 24.0]]);
    assert_eq!(after("first || second"), [[7.0; 2], [7.0; 2], [9.0, 0.0], [9.0, 0.0]]);
    assert_eq!(after("!second"), [[7.0; 2], [0.0; 2], [7.0; 2], [7.0; 2]]);
}

#[test]
fn checked_mode_reports_such_a_derivative_if_its_value_is_used() {
    let check = |body: &str, options: &str| {
        let sandbox = shader(&format!("void main() {{ {body} }}"));
        draw(&sandbox, &format!("--check {options}"), ("SOFTLANE_CHECK", ""))
    };
    let sampled = "if (first) discard; color = texture(picture, at);";
    for (body, options) in [
        ("if (first) discard; color.x = dFdx(at.x);", ""),
        ("if (first) return; color.x = fwidth(at.x);", ""),
        ("for (int i = 0; i < at.x; i++) data[0] = dFdy(at.x);", ""),
        (sampled, "--sampler mipmap"),
    ] {
        check(body, options).fails(1, &["a.frag:13: derivative", "has discarded, returned"]);
    }
    for body in [
        "if (first) demote; color.x = dFdx(at.x);",
        "color.x = dFdx(at.x); if (first) discard;",
        "if (at.x < 2) color.x = dFdx(at.x);",
        "if (first) return; color.x = at.x > 9 ? dFdx(at.x) : 1;",
        sampled,
    ] {
        check(body, "").succeeds();
    }
}
