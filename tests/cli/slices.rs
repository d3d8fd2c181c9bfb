//! A subgroup that runs as several vectors gives the bits of one that runs whole, as it does when checked.

use crate::sandbox::{Finished, Sandbox};

const SHADER: &str = "#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = INVOCATIONS) in;
layout(binding = 0) buffer Results { float results[]; };
layout(binding = 1) buffer Terms { uint count; float terms[]; };
shared float tile[INVOCATIONS];
void main() {
    uint own = gl_LocalInvocationID.x, lane = gl_SubgroupInvocationID;
    float x = 0;
    // The second loop goes on from a counter that differs between lanes in one workgroup only.
    uint i = 0, end = count + (gl_GlobalInvocationID.x < 5 ? 1 : 0);
    for (; i < (end & ~3u); i++) x += sin(terms[(i + own) % 8] * (gl_GlobalInvocationID.x + 1));
    for (; i < end; i++) x += terms[i + own % 2] * cos(x + own);
    STATEMENT
    results[gl_GlobalInvocationID.x] = x;
}";

const STATEMENTS: [&str; 7] = [
    "x = subgroupAdd(x) + subgroupMin(x);",
    "x = subgroupClusteredMul(x, 32) + subgroupClusteredAdd(x, 4);",
    "uvec4 bits = subgroupBallot(x > 0); x = float(bits.x % 9973 + bits.y % 9967) + float(subgroupAny(x > 3));",
    "x = subgroupShuffle(x, lane * 7 % gl_SubgroupSize) + float(subgroupShuffleXor(x > 0, 17));",
    "for (uint j = 5; j < count; j++) x += subgroupAdd(x);",
    "if (gl_SubgroupID % 2 == 0) x = subgroupBroadcastFirst(x) + subgroupMax(x);",
    "tile[own] = x; subgroupBarrier(); x = tile[(own ^ 21) % INVOCATIONS];",
];

#[test]
fn slices_give_the_bits_of_a_whole_subgroup() {
    for (invocations, size) in [("8", "32"), ("32", "32"), ("128", "32"), ("128", "64")] {
        for statement in STATEMENTS {
            let source = SHADER.replace("STATEMENT", statement).replace("INVOCATIONS", invocations);
            let sandbox = Sandbox::new().with("a.comp", source);
            let settings = [
                ("SOFTLANE_CHECK", "bounds"),
                ("SOFTLANE_COMPILE", "never"),
                ("SOFTLANE_COMPILE", "eager"),
            ];
            let [whole, interpreted, compiled] = settings.map(|(name, value)| {
                let mut command = sandbox.command(
                    "run a.comp -g 2 -b results=zeros:256 -b Terms=7,1,2,3,4,5,6,7,8,9 -o results=out.raw",
                );
                Finished::of(command.env(name, value).env("SOFTLANE_SUBGROUP_SIZE", size)).succeeds();
                sandbox.read("out.raw")
            });
            assert!(whole.iter().any(|&byte| byte != 0));
            assert!(whole == interpreted && whole == compiled, "{invocations} {size} {statement}");
        }
    }
}
