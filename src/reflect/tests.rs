use super::*;
use crate::spirv_parse::test_modules::{compile_glsl, compute_module};

const COMPUTE: &str = "#version 450
layout(local_size_x = 8, local_size_y = 4) in;
layout(constant_id = 3) const int COUNT = 2;
layout(set = 1, binding = 2, row_major) uniform Camera { float near; mat2x3 views[COUNT]; } camera;
layout(binding = 1) readonly buffer Inputs { vec3 points[]; } inputs[3];
layout(binding = 0) buffer Outputs { float result; };
layout(push_constant) uniform Push { uint index; } push;
void main() { result = camera.views[0][0].x + inputs[1].points[push.index].x; }";

fn reflect_glsl(file_name: &str, source: &str) -> Reflection {
    reflect(&compile_glsl(file_name, &[], source), &BTreeMap::new()).unwrap()
}

#[test]
fn describes_a_compute_shader() {
    let reflection = reflect_glsl("a.comp", COMPUTE);
    assert_eq!((reflection.version, &reflection.capabilities[0][..]), ((1, 0), "Shader"));
    let constant = &reflection.spec_constants[0];
    assert_eq!((constant.id, constant.name.as_deref()), (3, Some("COUNT")));
    assert_eq!((constant.ty, &constant.default[..]), (Scalar::I32, &[2, 0, 0, 0][..]));

    let entry = &reflection.entry_points[0];
    assert_eq!((entry.stage, entry.workgroup_size), (Stage::Compute, Some([8, 4, 1])));
    assert_eq!(entry.refusal, None);
    assert_eq!(entry.push_constants.as_ref().unwrap().name.as_deref(), Some("push"));
    let summary = |b: &Binding| {
        (b.set, b.binding, b.name.clone().unwrap(), b.descriptor_type, b.count, b.writable)
    };
    assert_eq!(
        entry.bindings.iter().map(summary).collect::<Vec<_>>(),
        [
            (0, 0, "Outputs".into(), DescriptorType::StorageBuffer, Some(1), true),
            (0, 1, "inputs".into(), DescriptorType::StorageBuffer, Some(3), false),
            (1, 2, "camera".into(), DescriptorType::UniformBuffer, Some(1), false),
        ]
    );
}

#[test]
fn layouts_follow_the_specialisation() {
    let specialization = BTreeMap::from([(3, 5u32.to_le_bytes().to_vec())]);
    let reflection = reflect(&compile_glsl("a.comp", &[], COMPUTE), &specialization).unwrap();
    let Type::Struct { members, size, .. } = &reflection.entry_points[0].bindings[2].ty else {
        panic!("a block is a struct");
    };
    let matrix =
        Type::Matrix { scalar: Scalar::F32, columns: 2, rows: 3, stride: 16, row_major: true };
    assert_eq!(members[1].ty, Type::Array { element: matrix.into(), length: Some(5), stride: 48 });
    assert_eq!(members[1].ty.to_string(), "mat2x3<f32>[5]");
    assert_eq!((members[1].offset, *size), (16, 16 + 4 * 48 + 2 * 16 + 8));
}

#[test]
fn describes_images_and_stage_variables() {
    let source = "#version 450
        layout(binding = 0) uniform sampler2DArray layers;
        layout(location = 2) in vec3 place;
        void main() { gl_Position = textureLod(layers, place, 0); }";
    let entry = &reflect_glsl("a.vert", source).entry_points[0];
    assert_eq!(entry.bindings[0].descriptor_type, DescriptorType::CombinedImageSampler);
    assert_eq!(entry.bindings[0].ty.to_string(), "image2DArray<f32>");
    assert_eq!(
        (entry.inputs[0].location, entry.inputs[0].ty.to_string()),
        (Some(2), "vec3<f32>".into())
    );
    assert_eq!(entry.outputs[0].built_in.as_deref(), Some("Position"));
}

#[test]
fn lays_out_descriptors_one_after_another() {
    let module = Module::parse(&compile_glsl("a.comp", &[], COMPUTE), &BTreeMap::new()).unwrap();
    let layout = layout(&module, &module.entry_points[0]).unwrap();
    let place = |set, binding| layout.binding(set, binding).map(|b| (b.offset, b.count));
    assert_eq!(
        [place(0, 0), place(0, 1), place(1, 2)],
        [Some((0, 1)), Some((16, 3)), Some((0, 1))]
    );
}

#[test]
fn refuses_a_type_whose_tree_is_exponential() {
    let level = |n| format!("%s{n} = OpTypeStruct %s{0} %s{0}\n", n - 1);
    let declarations = format!(
        "%s0 = OpTypeStruct %uint \n {} %p = OpTypePointer Uniform %s60 \n %v = OpVariable %p Uniform",
        (1..=60).map(level).collect::<String>()
    );
    let bytes = compute_module(&declarations, "%copy = OpCopyObject %p %v");
    let message = reflect(&bytes, &BTreeMap::new()).unwrap_err().to_string();
    assert!(message.ends_with("to describe is past Softlane's limit of 1048576"), "{message}");
}
