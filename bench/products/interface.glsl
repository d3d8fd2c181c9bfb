// C = A B, for square matrices that are stored row by row. FACTOR and SUM are their types.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(binding = 0) readonly buffer A { FACTOR a[]; };
layout(binding = 1) readonly buffer B { FACTOR b[]; };
layout(binding = 2) writeonly buffer C { SUM c[]; };
layout(push_constant) uniform Size { uint n; };

#define MatrixA coopmat<FACTOR, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define MatrixB coopmat<FACTOR, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB>
#define MatrixC coopmat<SUM, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor
