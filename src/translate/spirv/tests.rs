//! Refusals, limits and damaged modules. The scripts in `tests/shaders` check results.

use std::mem::offset_of;

use super::*;
use crate::abi::{Dispatch, Resources};
use crate::ir::interpret::{Memory, interpret};
use crate::reflect;
use crate::spirv_parse::test_modules::{assemble, compile_glsl, compute_module, set_word};
use crate::spirv_parse::{Specialization, disassemble};

const SMALL_STACK: usize = 256 << 10;
/// Damaged copies of each sample module.
const ROUNDS: usize = 300;

/// Translates the first entry point, and verifies the result.
pub fn try_translate(bytes: &[u8]) -> Result<ir::Function, Error> {
    let module = Module::parse(bytes, &Specialization::new())?;
    let entry = &module.entry_points[0];
    let layout = reflect::layout(&module, entry)?;
    let function = translate(&module, entry, &Options::plain(&layout))?;
    if let Err(fault) = ir::verify(&function, false) {
        panic!("{fault}\n{}", disassemble(bytes).unwrap());
    }
    Ok(function)
}

pub fn glsl(source: &str) -> Vec<u8> {
    compile_glsl("a.comp", &["-g", "--target-env", "vulkan1.2"], &format!("#version 460\n{source}"))
}

#[track_caller]
pub fn assert_refused(bytes: &[u8], start: &str, problem: &str) {
    let message = try_translate(bytes).map(drop).unwrap_err().to_string();
    assert!(message.starts_with(start) && message.contains(problem), "{message}");
}

#[test]
fn names_an_unsupported_feature_and_its_line() {
    let source = "#extension GL_AMD_shader_ballot : require
        void main() { addInvocationsAMD(1u); }";
    assert_refused(&glsl(source), "a.comp:3: OpGroupIAdd", "which Softlane does not support");
    let declared = compute_module("OpCapability RayTracingMotionBlurNV", "");
    assert_refused(&declared, "OpCapability", "which Softlane does not support");
}

#[test]
fn refuses_ill_typed_instructions() {
    let declarations = "%half = OpConstant %float 0.5 \n %pair = OpTypeVector %uint 2
        %ones = OpConstantComposite %pair %one %one";
    for (body, problem) in [
        ("OpIAdd %uint %one %half", "is not of an integer type"),
        ("OpIAdd %uint %one %ones", "its operands are of different types"),
        ("OpFAdd %uint %half %half", "its result type does not fit its operands"),
        ("OpLoad %uint %one", "is not a pointer"),
        ("OpCompositeExtract %uint %ones 2", "has no constituent 2"),
        ("OpBitcast %pair %one", "its result type does not fit its operands"),
    ] {
        let op = body.split(' ').next().unwrap();
        assert_refused(&compute_module(declarations, &format!("%x = {body}")), op, problem);
    }
}

#[test]
fn accepts_undefined_values_of_any_type() {
    let declarations =
        "%pointer = OpTypePointer Function %uint \n %endless = OpTypeRuntimeArray %uint";
    let body = "%array = OpUndef %endless \n %nowhere = OpUndef %pointer \n OpStore %nowhere %one";
    let function = try_translate(&compute_module(declarations, body)).unwrap();
    assert!(!function.iter().any(|(_, inst)| inst.op.has_effect()));
}

#[test]
fn a_host_address_cannot_be_made_from_data() {
    let declarations = "%long = OpTypeInt 64 0 \n %fake = OpTypeStruct %long %uint %uint
        %null = OpConstantNull %fake \n %pointer = OpTypePointer Workgroup %uint
        %holder = OpTypePointer Workgroup %pointer \n %shared = OpVariable %holder Workgroup";
    let refused =
        |body, op, problem| assert_refused(&compute_module(declarations, body), op, problem);
    refused("%x = OpCopyObject %pointer %null", "OpCopyObject", "stands where one of type");
    refused("%x = OpBitcast %pointer %one", "OpBitcast", "is not a pointer");
    refused("%x = OpLoad %pointer %shared", "OpLoad", "may hold logical pointers");
}

#[test]
fn refuses_broken_control_flow() {
    let fork = "%maybe = OpIEqual %bool %id %one \n OpBranchConditional %maybe %left %right";
    let declarations = "OpDecorate %index BuiltIn LocalInvocationIndex
        %to_input = OpTypePointer Input %uint \n %index = OpVariable %to_input Input";
    let module = |rest| {
        compute_module(declarations, &format!("%id = OpLoad %uint %index \n {fork} \n {rest}"))
    };
    let two_ways_in = "%left = OpLabel \n OpBranch %right \n %right = OpLabel \n OpBranch %left \n %end = OpLabel";
    assert_refused(&module(two_ways_in), "OpBranch", "structured control flow");
    let one_path = "%left = OpLabel \n %x = OpNot %uint %id \n OpBranch %right \n %right = OpLabel \n %y = OpNot %uint %x";
    assert_refused(&module(one_path), "OpNot", "defined on every path");
}

#[test]
fn names_a_binding_that_the_layout_lacks() {
    let bytes = glsl(
        "layout(set = 1, binding = 2) buffer B { int x; } counts; void main() { counts.x = 1; }",
    );
    let module = Module::parse(&bytes, &Specialization::new()).unwrap();
    let layout = Layout::default();
    let options = Options::plain(&layout);
    let message = translate(&module, &module.entry_points[0], &options).unwrap_err().to_string();
    assert!(message.ends_with("no storage buffer at set 1, binding 2, for 'counts'"), "{message}");
}

#[test]
fn refuses_sizes_past_the_limits() {
    for (source, what) in [
        (
            "layout(local_size_x = 64, local_size_y = 64) in; void main() {}",
            "invocations in a workgroup",
        ),
        ("shared int a[1 << 30]; void main() { a[0] = 1; }", "workgroup memory"),
        ("void main() { int a[1 << 30]; a[0] = 1; }", "an invocation's variables"),
    ] {
        assert_refused(&glsl(source), "", what);
    }
}

#[test]
fn deep_nesting_needs_little_stack() {
    let each =
        |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let types = each(1023, &|n| format!("%t{} = OpTypeArray %t{n} %one\n", n + 1));
    let declarations = format!(
        "%t0 = OpTypeInt 16 0 \n {types} %pointer = OpTypePointer Private %t1023
         %deep = OpVariable %pointer Private \n %true = OpConstantTrue %bool"
    );
    let open = |n| {
        format!(
            "OpSelectionMerge %end{n} None \n OpBranchConditional %true %in{n} %end{n} \n %in{n} = OpLabel\n"
        )
    };
    let close = |n| format!("OpBranch %end{0} \n %end{0} = OpLabel\n", 1999 - n);
    let call = |n| {
        format!(
            "%call{n} = OpFunctionCall %void %f{n} \n OpReturn \n OpFunctionEnd
             %f{n} = OpFunction %void None %procedure \n %start{n} = OpLabel\n"
        )
    };
    let body = each(2000, &call)
        + &each(2000, &open)
        + "%x = OpLoad %t1023 %deep \n OpStore %deep %x\n"
        + &each(2000, &close);
    let bytes = compute_module(&declarations, &body);
    let thread = std::thread::Builder::new().stack_size(SMALL_STACK);
    let function = thread.spawn(move || try_translate(&bytes)).unwrap().join().unwrap().unwrap();
    assert!(function.iter().any(|(_, inst)| matches!(inst.op, ir::Op::Store(_))));
}

#[test]
fn a_constant_array_becomes_a_table() {
    let function = try_translate(&glsl(
        "layout(binding = 0) buffer B { int x; }; const int T[2] = int[](1, 258); void main() { x = T[x]; }",
    ))
    .unwrap();
    assert_eq!(function.tables, [[1, 0, 0, 0, 2, 1, 0, 0]]);
    assert!(!function.iter().any(|(_, inst)| matches!(inst.op, ir::Op::Local(_))));
}

#[test]
fn device_addresses_are_looked_up_and_checked() {
    let source = "#version 460
         #extension GL_EXT_buffer_reference : require
         #extension GL_EXT_buffer_reference_uvec2 : require
         layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
         void main() {
             uvec2 zero = gl_WorkGroupID.xy;
             Words words = Words(zero + uvec2(4, 1));
             words.at[0] = words.at[1] + words.at[2] + Words(zero).at[0] + Words(zero + 2).at[0];
         }";
    let function = try_translate(&compile_glsl("a.comp", &[], source)).unwrap();
    let mut memory = Memory::default();
    let allocation =
        memory.add([1u32, 2, 3, 4].iter().flat_map(|word| word.to_le_bytes()).collect());
    let span = |base: u64, size: u64| [base.to_le_bytes(), size.to_le_bytes()].concat();
    let table = memory.add([span(0, 0), span(allocation, 12)].concat());
    let context = memory.add(vec![0; size_of::<Dispatch>()]);
    memory.at(context)[offset_of!(Resources, allocations)..][..16]
        .copy_from_slice(&span(table, 32));
    interpret(&function, &mut memory, context, [0; 3]);
    assert_eq!(memory.at(allocation)[4..8], 3u32.to_le_bytes());
}

/// The shader of each `spirv_*.amber` script.
fn sample_modules() -> Vec<Vec<u8>> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shaders")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.file_name().unwrap().to_string_lossy().starts_with("spirv_"));
    paths.sort();
    let build = |script: String| {
        let (header, rest) = script.split_once("\nSHADER ").unwrap().1.split_once('\n').unwrap();
        let source = rest.split_once("\nEND\n").unwrap().0;
        match header.contains("GLSL") {
            true => compile_glsl("a.comp", &["--target-env", "vulkan1.2"], source),
            false => assemble(source),
        }
    };
    paths.iter().map(|path| build(std::fs::read_to_string(path).unwrap())).collect()
}

/// Changes a word in a way that often gets past the grammar.
fn corrupt(bytes: &mut [u8], random: &mut fastrand::Rng) {
    let word = |index: usize| u32::from_le_bytes(bytes[index * 4..][..4].try_into().unwrap());
    let (count, bound) = (bytes.len() / 4, word(3).max(1));
    let (index, other) = (random.usize(5..count), word(random.usize(5..count)));
    let changed = match (random.u8(..8), word(index)) {
        (0, old) => old ^ 1 << random.u32(..32),
        (1, _) => [0, 1, u32::MAX, 1 << 31][random.usize(..4)],
        (2, _) => other,
        (_, opcode @ 0x1_0000..) => opcode & !0xFFFF | random.u32(..404),
        (3 | 4, old) => old.wrapping_add_signed(random.i32(-3..=3)),
        _ => random.u32(..bound),
    };
    set_word(bytes, index, changed);
}

#[test]
fn damaged_modules_give_an_error_or_valid_ir() {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut accepted, mut refused) = (0, 0);
    for module in sample_modules() {
        try_translate(&module).unwrap();
        for _ in 0..ROUNDS {
            let mut bytes = module.clone();
            (0..random.u8(1..=2)).for_each(|_| corrupt(&mut bytes, &mut random));
            let error = try_translate(&bytes).err();
            let is_accepted = error.is_none();
            let reflection = reflect::reflect(&bytes, &Specialization::new());
            // Damage may make it a valid shader of another stage, which `translate` does not take.
            let is_runnable = reflection.is_ok_and(|it| {
                let entry = &it.entry_points[0];
                entry.refusal.is_none() && entry.stage == reflect::Stage::Compute
            });
            assert_eq!(is_runnable, is_accepted, "{error:?}");
            assert!(disassemble(&bytes).is_ok() || !is_accepted);
            *(if is_accepted { &mut accepted } else { &mut refused }) += 1;
        }
    }
    assert!(accepted > 100 && refused > 100, "{accepted} accepted, {refused} refused");
}
