// Comes before each case in the other files, which tests/cli/faults.rs runs as two workgroups over
// 64 zeros. A case starts with `// case:`. It is run with the first operand of each EITHER, when the
// lines marked `// <-` must be reported and no others, and with the second, when it must be clean.
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_null_initializer : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { uint data[]; };
#define LOCAL gl_LocalInvocationID.x
#define GLOBAL gl_GlobalInvocationID.x
