//! `softlane inspect`.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has};

const SHADER: &str = "
layout(constant_id = 3) const uint TILE = 8;
layout(constant_id = 4) const bool FAST = true;
layout(local_size_x_id = 7, local_size_y = 2) in;
struct Body { vec3 position; float mass; };
layout(set = 1, binding = 2) buffer Bodies { uint count; Body all[]; } bodies;
layout(binding = 0, row_major) uniform Camera { mat3x2 view; };
layout(push_constant) uniform Push { float step; };
void main() { if (FAST) bodies.all[TILE].mass = view[0][0] * step; }";

#[test]
fn shows_the_interface() {
    assert_has(
        &Sandbox::with_shader(SHADER).run("inspect a.comp --spec 7=32").succeeds(),
        &[
            "SPIR-V 1.3\ncapabilities: Shader\n",
            "specialisation constant 3: u32 TILE = 8\n",
            "specialisation constant 4: bool FAST = true\n",
            "entry point main (compute)\n  workgroup size: 32 x 2 x 1\n",
            "  set 0, binding 0: Camera (uniform buffer, read-only)\n",
            "    offset 0: mat3x2<f32> view, row stride 16\n",
            "  set 1, binding 2: Bodies bodies (storage buffer, writable)\n",
            "    offset 16: Body[] all, array stride 16\n",
            "      offset 12: f32 mass\n",
            "  push constants: Push\n    offset 0: f32 step\n",
            "Softlane can run it.",
        ],
    );
}

#[test]
fn gives_scripts_the_same_as_json() {
    let module = Sandbox::with_shader(SHADER).run("inspect a.comp --json").json();
    let entry = &module["entry_points"][0];
    assert_eq!(entry["runnable"], true);
    assert_eq!(
        entry["bindings"][1]["members"][1]["members"][1],
        json!({"name": "mass", "offset": 12, "type": "f32"})
    );
    let tile = json!({"id": 3, "name": "TILE", "type": "u32", "default": 8});
    assert!(module["spec_constants"].as_array().unwrap().contains(&tile), "{module}");
}

#[test]
fn says_why_a_module_cannot_run() {
    let sandbox = Sandbox::new().with(
        "a.comp",
        "#version 460\n#extension GL_NV_shader_sm_builtins : require\n\
         shared uint count; void main() { count = gl_SMCountNV; }",
    );
    let call = "a.comp --spirv-version 1.4";
    assert_has(&sandbox.run(&format!("inspect {call}")).succeeds(), &["Softlane cannot run it: "]);
    sandbox.run(&format!("run {call}")).fails(1, &["a.comp: ", "does not support"]);
}
