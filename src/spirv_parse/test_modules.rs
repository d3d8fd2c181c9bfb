//! Modules for tests, made by `spirv-as` and `glslangValidator`.

use std::process::Command;

/// Assembles `text`. It need not be valid.
pub fn assemble(text: &str) -> Vec<u8> {
    build("spirv-as", &["--target-env", "spv1.6", "--preserve-numeric-ids"], "test.spvasm", text)
}

/// Compiles GLSL. The extension of `file_name` gives the stage.
pub fn compile_glsl(file_name: &str, flags: &[&str], source: &str) -> Vec<u8> {
    build("glslangValidator", &[&["-V"], flags].concat(), file_name, source)
}

/// A compute shader around some declarations and the rest of `%main`'s first block.
pub fn compute_module(declarations: &str, body: &str) -> Vec<u8> {
    assemble(&format!(
        r#"OpCapability Shader
           OpMemoryModel Logical GLSL450
           OpEntryPoint GLCompute %main "main"
           OpExecutionMode %main LocalSize 1 1 1
           %void = OpTypeVoid
           %procedure = OpTypeFunction %void
           %bool = OpTypeBool
           %uint = OpTypeInt 32 0
           %int = OpTypeInt 32 1
           %float = OpTypeFloat 32
           %zero = OpConstant %uint 0
           %one = OpConstant %uint 1
           {declarations}
           %main = OpFunction %void None %procedure
           %entry = OpLabel
           {body}
           OpReturn
           OpFunctionEnd"#
    ))
}

/// Overwrites one word of a module.
pub fn set_word(module: &mut [u8], index: usize, word: u32) {
    module[index * 4..][..4].copy_from_slice(&word.to_le_bytes());
}

fn build(tool: &str, flags: &[&str], file_name: &str, source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file_name), source).unwrap();
    let mut command = Command::new(tool);
    command.current_dir(&folder).args(flags).args([file_name, "-o", "out.spv"]);
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {tool}: {error}"));
    let messages = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{tool}: {}", String::from_utf8_lossy(&messages));
    std::fs::read(folder.path().join("out.spv")).unwrap()
}
