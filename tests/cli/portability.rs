//! `test --portability`, and the poison that it uses.

use crate::sandbox::{Finished, Sandbox, assert_has};

/// A script whose 64 invocations each write one of `result`.
fn script(declarations: &str, body: &str, expectations: &str) -> String {
    format!(
        "#!amber
SHADER compute shader GLSL
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Result {{ uint result[]; }};
{declarations}
void main() {{ uint id = gl_LocalInvocationIndex; {body} }}
END
BUFFER result DATA_TYPE uint32 SIZE 64 FILL 0
PIPELINE compute pipeline
  ATTACH shader
  BIND BUFFER result AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN pipeline 1 1 1
{expectations}
"
    )
}

#[test]
fn each_dependence_is_named_and_a_portable_twin_passes() {
    let total = |start| {
        let body =
            format!("{start} barrier(); atomicAdd(total, 1); barrier(); result[id] = total;");
        script("shared uint total;", &body, "EXPECT result IDX 0 EQ 64")
    };
    let sandbox = Sandbox::new()
        .with("clean.amber", total("total = 0;"))
        .with("shared.amber", total(""))
        .with("size.amber", script("", "result[id] = subgroupAdd(1);", ""));
    let report = sandbox.run("test . --portability").exits(1);
    assert_has(
        &report,
        &[
            "PASS ./clean.amber: portable",
            "FAIL ./shared.amber: the results depend on uninitialised memory\n",
            "with SOFTLANE_POISON=0xff, it fails: line",
            "FAIL ./size.amber: the results depend on the subgroup size\n",
            "with SOFTLANE_SUBGROUP_SIZE=64, these end differently: result",
            "1 passed, 2 failed",
        ],
    );
    sandbox.run("manifest -o ours.json").succeeds();
    sandbox.run("test . --portability --driver ours.json").fails(2, &["cannot be used with"]);
}

#[test]
fn poison_fills_every_variable_that_has_no_first_value() {
    let sandbox = Sandbox::with_shader(
        "#extension GL_EXT_null_initializer : require
         layout(binding = 0) buffer Data { uint data[]; };
         struct Large { bool flags[200]; uvec2 pairs[3][100]; };
         shared uint unset[5];
         shared uint cleared[5] = {};
         uint global;
         void main() {
             uint at = data[0], scalar, small[3], given = 9;
             Large large;
             small[0] = 8;
             data[0] = unset[at + 2];
             data[1] = global;
             data[2] = scalar;
             data[3] = small[at];
             data[4] = large.pairs[at][at + 97].y;
             data[5] = uint(large.flags[at + 197]);
             data[6] = cleared[at] + given + small[at - 2];
         }",
    );
    let run = |poison| {
        let mut command = sandbox.command("run a.comp -b data=2,0,0,0,0,0,0 --json");
        Finished::of(command.env("SOFTLANE_POISON", poison))
    };
    let word = 0x5a5a5a5a;
    assert_eq!(
        run("0x5a").json()["values"]["data"],
        serde_json::json!([word, word, word, word, word, 1, 17])
    );
    run("256").fails(1, &["SOFTLANE_POISON", "a byte"]);
}

#[test]
fn a_seed_shuffles_workgroups_and_subgroups_repeatably() {
    let sandbox = Sandbox::with_shader(
        "layout(local_size_x = 72) in;
        layout(binding = 0) buffer Data { uint next, order[]; };
        void main() {
            if (gl_LocalInvocationID.x % 32 == 0) order[atomicAdd(next, 1)] = 10 * gl_WorkGroupID.x + gl_LocalInvocationID.x / 32;
        }",
    );
    let order = |seed: &str| {
        let mut command = sandbox.command("run a.comp -g 5 -b 0.0=@zeros.bin -o 0.0=out.bin");
        std::fs::write(sandbox.path("zeros.bin"), [0; 64]).unwrap();
        Finished::of(command.env("SOFTLANE_SHUFFLE", seed).env("SOFTLANE_THREADS", "1")).succeeds();
        bytemuck::pod_collect_to_vec::<u8, u32>(&sandbox.read("out.bin")[4..])
    };
    let (plain, mut shuffled) = (order("off"), order("7"));
    assert_eq!((&plain[..4], &order("1")[..4]), (&[0, 1, 2, 10][..], &[41, 40, 42, 31][..]));
    assert!(shuffled != plain && shuffled == order("7"));
    shuffled.sort();
    assert_eq!(shuffled, plain);
}

#[test]
fn exec_names_the_first_seed_with_which_a_program_fails() {
    let sandbox = Sandbox::with_shader(
        "#extension GL_KHR_shader_subgroup_basic : require
        layout(binding = 0) buffer Data { uint size; }; void main() { size = gl_SubgroupSize; }",
    );
    let exec = |options, test| {
        sandbox.shell(&format!("$S exec {options} -- sh -c '$S run a.comp -b 0.0=0 | {test}'"))
    };
    exec("--portability", "grep -qv 64").fails(1, &["--portability --seed 3 repeats"]);
    exec("--portability --seed 3", "grep -q 64").succeeds();
    exec("--portability", "grep -qv \"= 32\"").succeeds();
}
