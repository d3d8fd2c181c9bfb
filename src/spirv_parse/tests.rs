use rspirv::spirv::{Decoration, ExecutionModel, Op};

use super::test_modules::{assemble, compile_glsl, compute_module, set_word};
use super::*;

const SHADER: &str = "#version 450
layout(local_size_x_id = 7, local_size_y = 2) in;
layout(binding = 0) buffer Data { float data[]; };
void main() {
    data[gl_GlobalInvocationID.x] = sqrt(data[0]) * -1.5e-7;
}";

fn parse(bytes: &[u8]) -> Module {
    Module::parse(bytes, &Specialization::new()).unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    Module::parse(bytes, &Specialization::new()).unwrap_err().to_string()
}

#[track_caller]
fn assert_refused(declarations: &str, body: &str, instruction: &str, problem: &str) {
    let message = refusal(&compute_module(declarations, body));
    assert!(message.starts_with(instruction) && message.contains(problem), "{message}");
}

fn position_of(module: &Module, op: Op) -> u32 {
    let block = module.binary.functions[0].blocks[0];
    let mut instructions = module.binary.instructions(block.start, block.terminator);
    instructions.find(|inst| inst.op == op).unwrap().position
}

#[test]
fn names_what_is_wrong_with_a_header() {
    let good = compute_module("", "");
    let with_word = |index, word| {
        let mut bytes = good.clone();
        set_word(&mut bytes, index, word);
        refusal(&bytes)
    };
    assert_eq!(refusal(b""), "the module is empty");
    assert_eq!(refusal(b"#version 450"), "this is not SPIR-V: it does not start with 0x07230203");
    assert_eq!(refusal(&good[..12]), "the module is truncated: it ends inside its header");
    assert_eq!(refusal(&good[..22]), "the module is truncated: 22 bytes are not a multiple of 4");
    assert_eq!(refusal(&good[..20]), "the module has no OpMemoryModel");
    assert_eq!(with_word(1, 0x10700), "needs SPIR-V 1.7, which Softlane does not support");
    assert_eq!(with_word(3, u32::MAX), "the id bound is past Softlane's limit of 4194303");
    assert_eq!(with_word(5, 17), "OpCapability (word 5): its word count is 0");
    assert_eq!(with_word(5, 0x1_0011), "OpCapability (word 5): an operand is missing");
    assert_eq!(with_word(5, 0x2_FFFF), "opcode 65535 (word 5): the opcode is unknown");
}

#[test]
fn refuses_every_truncation() {
    let bytes = compile_glsl("a.comp", &["-g"], SHADER);
    assert_eq!(check(&bytes), Ok(()));
    for length in 0..bytes.len() {
        assert!(check(&bytes[..length]).is_err(), "accepted {length} bytes");
    }
}

#[test]
fn reads_either_byte_order() {
    let bytes = compile_glsl("a.comp", &[], SHADER);
    let swapped: Vec<u8> = bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(disassemble(&swapped).unwrap(), disassemble(&bytes).unwrap());
}

#[test]
fn finds_source_lines_of_both_kinds() {
    for flag in ["-g", "-gVS"] {
        let module = parse(&compile_glsl("blur.comp", &[flag], SHADER));
        assert_eq!(module.place(position_of(&module, Op::FMul)), "blur.comp:5", "{flag}");
    }
    let module = parse(&compile_glsl("blur.comp", &[], SHADER));
    let position = position_of(&module, Op::FMul);
    assert_eq!(module.place(position), format!("OpFMul (word {position})"));
}

#[test]
fn an_error_names_the_line_and_the_instruction() {
    let body = "OpLine %file 14 0 \n %sum = OpIAdd %uint %one %99";
    assert_refused(
        r#"%file = OpString "a.comp""#,
        body,
        "a.comp:14: OpIAdd",
        "%99 is never defined",
    );
}

#[test]
fn specialises_the_workgroup_size() {
    let bytes = compile_glsl("a.comp", &[], SHADER);
    let with = |value: &[u8]| Module::parse(&bytes, &Specialization::from([(7, value.to_vec())]));
    assert_eq!(parse(&bytes).entry_points[0].workgroup_size, Some([1, 2, 1]));
    assert_eq!(with(&[32, 1, 0, 0]).unwrap().entry_points[0].workgroup_size, Some([288, 2, 1]));
    let message = with(&[1]).unwrap_err().to_string();
    assert!(message.ends_with("constant 7 takes 4 bytes, but was given 1"), "{message}");
}

#[test]
fn selects_among_entry_points() {
    let module = parse(&assemble(
        r#"OpCapability Shader
           OpMemoryModel Logical GLSL450
           OpEntryPoint Vertex %f "a"
           OpEntryPoint GLCompute %f "b"
           OpExecutionModeId %f LocalSizeId %three %three %three
           %void = OpTypeVoid
           %procedure = OpTypeFunction %void
           %uint = OpTypeInt 32 0
           %three = OpConstant %uint 3
           %f = OpFunction %void None %procedure
           %entry = OpLabel
           OpReturn
           OpFunctionEnd"#,
    ));
    let compute = |name| module.entry_point(name, ExecutionModel::GLCompute);
    assert_eq!(compute("b").unwrap().workgroup_size, Some([3; 3]));
    let message = compute("a").unwrap_err().to_string();
    assert_eq!(message, r#""a" is not among the GLCompute entry points, ["b"]"#);
}

#[test]
fn evaluates_spec_constant_operations() {
    let operands = "%short = OpTypeInt 16 1 \n %pair = OpTypeVector %int 2
        %a = OpSpecConstant %int -7 \n %b = OpSpecConstant %int 2 \n %no = OpSpecConstantFalse %bool
        %ab = OpSpecConstantComposite %pair %a %b \n %null = OpConstantNull %pair
        %ba = OpSpecConstantOp %pair VectorShuffle %null %ab 3 2
        %product = OpSpecConstantOp %pair IMul %ab %ba
        %inserted = OpSpecConstantOp %pair CompositeInsert %a %null 1";
    for (operation, expected) in [
        ("%int SDiv %a %b", -3),
        ("%int SRem %a %b", -1),
        ("%int SMod %a %b", 1),
        ("%uint UDiv %a %b", 0x7FFF_FFFC),
        ("%int ShiftRightArithmetic %a %b", -2),
        ("%uint ShiftRightLogical %a %b", 0x3FFF_FFFE),
        ("%short SConvert %a", -7),
        ("%int Select %no %a %b", 2),
        ("%int CompositeExtract %ba 0", 2),
        ("%int CompositeExtract %product 1", -14),
        ("%int CompositeExtract %inserted 0", 0),
        ("%int CompositeExtract %inserted 1", -7),
    ] {
        let declarations = format!("{operands} \n %100 = OpSpecConstantOp {operation}");
        let module = parse(&compute_module(&declarations, ""));
        assert_eq!(module.integer_constant(100), Ok(expected), "{operation}");
    }
}

#[test]
fn rounds_a_spec_constant_to_a_half_once() {
    for (value, expected) in [("0x1.002p0", 0x3C00), ("0x1.0020000000001p0", 0x3C01)] {
        let declarations = format!(
            "%half = OpTypeFloat 16 \n %double = OpTypeFloat 64
             %wide = OpSpecConstant %double {value} \n %100 = OpSpecConstantOp %half FConvert %wide"
        );
        let module = parse(&compute_module(&declarations, ""));
        assert_eq!(module.constant_bits(module.constant(100).unwrap().1), expected, "{value}");
    }
}

#[test]
fn applies_decoration_groups_and_skips_unknown_decorations() {
    let module = parse(&compute_module(
        "OpDecorate %group Offset 12 \n OpDecorate %100 !99999 1 2 3
         %group = OpDecorationGroup \n OpGroupMemberDecorate %group %100 1
         %100 = OpTypeStruct %uint %uint",
        "",
    ));
    let offset =
        |member| module.binary.decoration(Annotated::member(100, member), Decoration::Offset);
    assert_eq!((offset(0), offset(1)), (None, Some(12)));
    assert_eq!(module.explicit_size(module.ty(100).unwrap(), None), 16);
}

#[test]
fn refuses_recursion_and_cyclic_types() {
    let call = "%call = OpFunctionCall %void %main";
    assert_refused(r#"OpName %main "f""#, call, "OpFunctionCall", "'f' is recursive");
    assert_refused("%s = OpTypeStruct %s", "", "OpTypeStruct", "types cannot be cyclic");
    let cycle = "%a = OpTypeArray %s %one \n %s = OpTypeStruct %a";
    assert_refused(cycle, "", "OpTypeArray", "types cannot be cyclic");
}

#[test]
fn refuses_impossible_declarations() {
    assert_refused("%a = OpTypeArray %uint %zero", "", "OpTypeArray", "must be at least 1");
    assert_refused("%v = OpTypeVector %uint 9", "", "OpTypeVector", "its size is 9");
    let short = "%v = OpTypeVector %uint 2 \n %c = OpConstantComposite %v %one";
    assert_refused(short, "", "OpConstantComposite", "does not have 1 constituents");
    assert_refused("", "%next = OpLabel", "OpLabel", "the block before has no terminator");
}

#[test]
fn refuses_sizes_past_the_limits() {
    let nested = |depth| {
        let level = |n| format!("%s{n} = OpTypeStruct %s{}\n", n - 1);
        "%s1 = OpTypeStruct %uint\n".to_string() + &(2..=depth).map(level).collect::<String>()
    };
    parse(&compute_module(&nested(255), ""));
    assert_refused(&nested(256), "", "OpTypeStruct", "structs is past Softlane's limit of 255");
    let array = |length: u64| {
        format!("%l = OpTypeInt 64 0 \n %n = OpConstant %l {length} \n %a = OpTypeArray %uint %n\n")
    };
    assert_refused(&array(1 << 40), "", "OpTypeArray", "the length of an array is past");
    let insert =
        "%null = OpConstantNull %a \n %c = OpSpecConstantOp %a CompositeInsert %one %null 0";
    assert_refused(&(array(1 << 31) + insert), "", "OpSpecConstantOp", "elements in constants");
}

#[test]
fn disassembly_assembles_to_the_same_words() {
    let awkward = compute_module(
        r#"%text = OpString "a \"quoted\" \\ string"
           %long = OpTypeInt 64 1
           %half = OpTypeFloat 16
           %image = OpTypeImage %float 2D 0 0 0 2 R32f
           %big = OpConstant %long -5000000000
           %third = OpConstant %half 0.333
           %nan = OpConstant %float -0x1.8p+128
           %infinity = OpConstant %half 0x1p+16
           %sum = OpSpecConstantOp %uint IAdd %one %one
           %pointer = OpTypePointer Function %uint"#,
        "%variable = OpVariable %pointer Function \n OpStore %variable %one Volatile|Aligned 4
         OpSelectionMerge %end None \n OpSwitch %big %end -1 %end \n %end = OpLabel",
    );
    for bytes in [awkward, compile_glsl("a.comp", &["-gVS"], SHADER)] {
        assert_eq!(assemble(&disassemble(&bytes).unwrap())[20..], bytes[20..]);
    }
}

#[test]
fn an_initializer_is_a_use_of_an_output() {
    let module = parse(&assemble(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %unset %preset
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %float = OpTypeFloat 32
        %one = OpConstant %float 1
        %pointer = OpTypePointer Output %float
        %unset = OpVariable %pointer Output
        %preset = OpVariable %pointer Output %one
        %main = OpFunction %void None %signature
        %start = OpLabel
        OpReturn
        OpFunctionEnd"#,
    ));
    let used = module.globals_used_by(&module.entry_points[0]);
    assert!(matches!(used[..], [only] if only.initializer.is_some()));
}
