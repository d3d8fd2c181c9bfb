//! Rays from the command line: meshes as structures, checked mode, printing and the profile.

use crate::sandbox::{Finished, Sandbox, assert_has};

const QUERY: &str = "#version 460
#extension GL_EXT_ray_query : require
layout(local_size_x = 3) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Results { float distances[]; };
layout(push_constant) uniform Push { float start; };
void main() {
    rayQueryEXT query;
    vec3 from = vec3(0.7 * gl_LocalInvocationID.x + 0.1, 0.5, 0);
    rayQueryInitializeEXT(query, scene, 0, 0xFF, from, start, vec3(0, 0, 1), 9);
    while (rayQueryProceedEXT(query)) {}
    distances[gl_LocalInvocationID.x] = rayQueryGetIntersectionTEXT(query, true);
}";
const SQUARE: &str = "v 0 0 2\r\nv 1 0 2\r\nv 1 1 2\r\nv 0 1 2\r\nf 1 2 3 4\r\n";
const RECURSION: &str = include_str!("../shaders/rays_recurse_to_the_limit.amber");

fn sandbox() -> Sandbox {
    Sandbox::new().with("a.comp", QUERY).with("square.obj", SQUARE)
}

#[test]
fn a_mesh_or_a_list_of_corners_fills_a_structure() {
    for (scene, expected) in [("@square.obj", [2, 2, 9]), ("0,0,4,0,1,4,1,0,4", [4, 9, 9])] {
        let call = format!("run a.comp -b scene={scene} -b distances=zeros:3 -p 0 --json");
        assert_eq!(
            sandbox().run(&call).json()["values"]["distances"],
            serde_json::json!(expected.map(f64::from))
        );
    }
}

#[test]
fn what_a_query_reads_of_its_structure_is_not_reported() {
    let source = QUERY.replace("IntersectionTEXT", "IntersectionInstanceCustomIndexEXT");
    let call = "run a.comp --check -b scene=@square.obj -b distances=zeros:3 -p 0";
    sandbox().with("a.comp", source).run(call).succeeds();
}

#[test]
fn a_structure_needs_whole_triangles() {
    let run = |scene| sandbox().run(&format!("run a.comp -b distances=zeros:3 -p 0 {scene}"));
    run("").fails(2, &["add --buffer scene=@FILE.obj"]);
    run("-b scene=1,2,3,4").fails(2, &["expected 9 values for each element"]);
    run("-b scene=@absent.obj").fails(2, &["absent.obj"]);
}

#[test]
fn a_bad_ray_is_reported_at_its_line() {
    let call = "run a.comp -b scene=@square.obj -b distances=zeros:3 --check -p";
    sandbox().run(&format!("{call} 0")).succeeds();
    let finished = sandbox().run(&format!("{call} -1"));
    assert_eq!(finished.status, Some(1));
    assert_has(&finished.stderr, &["a.comp:10: ray: a ray's least distance is negative"]);
}

#[test]
fn a_bad_index_and_too_deep_a_recursion_are_reported() {
    for (from, to, message) in [
        ("DEPTH 31", "DEPTH 5", "at depth 6, but the pipeline allows 5"),
        (
            "depth = 0;\n  traceRayEXT(scene, 0, 0xFF, 0, 0, 0",
            "depth = 0;\n  traceRayEXT(scene, 0, 0xFF, 0, 0, 3",
            "binding table",
        ),
    ] {
        let sandbox = Sandbox::new().with("a.amber", RECURSION.replace(from, to));
        let finished = sandbox.run("test a.amber --check");
        assert_eq!(finished.status, Some(1));
        assert_has(&(finished.stdout + &finished.stderr), &[message]);
    }
}

#[test]
fn a_recursion_without_end_stops_at_the_limit_and_says_so() {
    let script = RECURSION.replace("<= gl_LaunchIDEXT.x % 31", "> 0").replace("4960", "9610");
    let finished = Sandbox::new().with("a.amber", script).run("test a.amber");
    assert_eq!(finished.status, Some(0));
    assert_has(&(finished.stdout + &finished.stderr), &["past the limits of 31 traces"]);
}

#[test]
fn a_shader_of_a_ray_pipeline_prints() {
    let script = RECURSION
        .replace("tracing : require", "tracing : require\n#extension GL_EXT_debug_printf : require")
        .replace(
            "  if (++depth",
            "  if (gl_LaunchIDEXT.x == 33) debugPrintfEXT(\"depth %u\", depth);\n  if (++depth",
        );
    let finished = Sandbox::new().with("a.amber", script).run("test a.amber");
    assert_has(&(finished.stdout + &finished.stderr), &["depth 0", "depth 1", "depth 2"]);
}

#[test]
fn each_stage_compiles_ahead_of_time() {
    let source = "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}";
    for stage in ["rgen", "rahit", "rchit", "rmiss", "rint", "rcall"] {
        let sandbox = Sandbox::new().with(&format!("a.{stage}"), source);
        assert_has(&sandbox.run(&format!("compile a.{stage}")).succeeds(), &["ray tracing"]);
    }
}

#[test]
fn the_profile_has_a_launch_and_the_time_of_its_rays() {
    let sandbox = Sandbox::new().with("a.amber", RECURSION);
    let mut command = sandbox.command("exec --profile --");
    let finished = Finished::of(command.args([crate::sandbox::SOFTLANE, "test", "a.amber"]));
    assert_has(&(finished.stdout + &finished.stderr), &["rays", "miss"]);
}
