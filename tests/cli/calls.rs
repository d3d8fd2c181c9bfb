//! Functions that are not inlined, and large switches, in forms that GLSL does not have and under checks.

use crate::sandbox::{Finished, Sandbox, assert_has};

/// `LARGE` is code that never runs, and makes a function large enough to be kept.
pub const LARGE: &str = "layout(constant_id = 0) const bool NEVER = false;
#define M9 m * m * m * m * m * m * m * m * m
#define LARGE if (NEVER) { mat4 m; m = M9 * M9 * M9 * M9 * M9 * M9 * M9 * M9; }";

/// What `body` leaves in `%x` for each of 32 invocations, whose number is `%id`. Both tiers agree.
fn results(functions: &str, body: &str) -> Vec<u32> {
    let constants: String = (0..64).map(|n| format!("%c{n} = OpConstant %uint {n}\n")).collect();
    let sandbox = Sandbox::new().with(
        "a.spvasm",
        format!(
            r#"OpCapability Shader
            OpCapability Int64
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main" %index
            OpExecutionMode %main LocalSize 32 1 1
            OpName %out "out"
            OpDecorate %index BuiltIn LocalInvocationIndex
            OpDecorate %words ArrayStride 4
            OpDecorate %Out Block
            OpMemberDecorate %Out 0 Offset 0
            OpDecorate %out DescriptorSet 0
            OpDecorate %out Binding 0
            %void = OpTypeVoid
            %uint = OpTypeInt 32 0
            %long = OpTypeInt 64 0
            {constants}
            %words = OpTypeRuntimeArray %uint
            %Out = OpTypeStruct %words
            %to_out = OpTypePointer StorageBuffer %Out
            %stored = OpTypePointer StorageBuffer %uint
            %input = OpTypePointer Input %uint
            %local = OpTypePointer Function %uint
            %private = OpTypePointer Private %uint
            %out = OpVariable %to_out StorageBuffer
            %index = OpVariable %input Input
            %global = OpVariable %private Private
            %procedure = OpTypeFunction %void
            {functions}
            %main = OpFunction %void None %procedure
            %entry = OpLabel
            %a = OpVariable %local Function %c1
            %b = OpVariable %local Function %c2
            %id = OpLoad %uint %index
            %own = OpAccessChain %stored %out %c0 %id
            {body}
            OpStore %own %x
            OpReturn
            OpFunctionEnd"#
        ),
    );
    let [interpreted, quick, compiled] = ["never", "quick", "eager"].map(|tier| {
        let mut command = sandbox.command("run a.spvasm -b 0.0=zeros:32 -o 0.0=out.raw");
        Finished::of(command.env("SOFTLANE_COMPILE", tier)).succeeds();
        sandbox.read("out.raw")
    });
    assert_eq!([&quick, &compiled], [&interpreted; 2]);
    compiled.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// A large function `%f`, which adds `%by` to what `%p` points to, and then reads `source`.
fn add_and_read(first: &str, second: &str, source: &str) -> String {
    let unused: String = (0..5000).map(|n| format!("%u{n} = OpIAdd %uint %by %by\n")).collect();
    format!(
        "%type = OpTypeFunction %uint {first} {second} %uint
        %f = OpFunction %uint None %type
        %p = OpFunctionParameter {first}
        %q = OpFunctionParameter {second}
        %by = OpFunctionParameter %uint
        %start = OpLabel
        {unused}
        %old = OpLoad %uint %p
        %new = OpIAdd %uint %old %by
        OpStore %p %new
        %read = OpLoad %uint {source}
        OpReturnValue %read
        OpFunctionEnd"
    )
}

#[test]
fn a_function_sees_its_own_writes_through_another_name() {
    let twice = |first: &str, second: &str| {
        format!(
            "%y = OpFunctionCall %uint %f {first} %id
            %z = OpFunctionCall %uint %f {second} %c7
            %x = OpIMul %uint %y %z"
        )
    };
    let each = |formula: fn(u32) -> u32| (0..32).map(formula).collect::<Vec<_>>();
    let locals = results(&add_and_read("%local", "%local", "%q"), &twice("%a %b", "%a %a"));
    assert_eq!(locals, each(|id| 2 * (id + 8)));
    let function = add_and_read("%private", "%local", "%global");
    assert_eq!(results(&function, &twice("%global %a", "%global %b")), each(|id| id * (id + 7)));
    let buffer =
        results(&add_and_read("%stored", "%stored", "%q"), &twice("%own %own", "%own %own"));
    assert_eq!(buffer, each(|id| id * (id + 7)));
}

#[test]
fn a_large_switch_takes_a_wide_selector_and_feeds_a_long_phi() {
    // The literals are next to each other, or differ only in their upper halves.
    for shift in [0, 32] {
        let each = |text: &dyn Fn(u64) -> String| (3..27).map(text).collect::<String>();
        let literals = each(&|n| format!("{} %case{n} ", n << shift));
        let cases = each(&|n| format!("%case{n} = OpLabel \n OpBranch %merge \n"));
        let inputs = each(&|n| format!("%c{} %case{n} ", 2 * n));
        let body = format!(
            "%wide = OpUConvert %long %id
            %selector = OpShiftLeftLogical %long %wide %c{shift}
            OpSelectionMerge %merge None
            OpSwitch %selector %merge {literals}
            {cases}
            %merge = OpLabel
            %x = OpPhi %uint %c1 %entry {inputs}"
        );
        let expected = (0..32).map(|id| if (3..27).contains(&id) { 2 * id } else { 1 });
        assert_eq!(results("", &body), expected.collect::<Vec<_>>());
    }
}

#[test]
fn checks_follow_values_into_a_kept_function_and_out_of_it() {
    let sandbox = Sandbox::with_shader(&format!(
        "{LARGE}
        layout(binding = 0) buffer Data {{ uint data[]; }};
        uint get(uint at, uint by) {{ LARGE
            return data[at] / by; }}
        void main() {{ data[1] = get(0, 1); data[2] = get(data[0], data[3]); }}"
    ));
    sandbox.run("run a.comp --check -b data=1,0,0,1").succeeds();
    for (data, kind) in [("9,0,0,1", "a.comp:7: bounds"), ("1,0,0,0", "a.comp:7: division")] {
        let finished = sandbox.run(&format!("run a.comp --check -b data={data}"));
        assert_has(&finished.stderr, &[kind]);
    }
}

#[test]
fn the_time_limit_stops_calls_that_multiply() {
    let level = |n| format!("uint f{n}(uint x) {{ return f{0}(f{0}(x)) + x; }}\n", n - 1);
    let sandbox = Sandbox::with_shader(&format!(
        "layout(binding = 0) buffer Data {{ uint data; }};
        uint f0(uint x) {{ return x * x + 1; }} {} void main() {{ data = f60(data); }}",
        (1..=60).map(level).collect::<String>()
    ));
    let mut command = sandbox.command("run a.comp -b data=1");
    Finished::of(command.env("SOFTLANE_TIMEOUT", "0.2")).fails(1, &["still running after 0.2 s"]);
}
