// The frame of `triangles`, as meshlets of at most 64 vertices and 98 triangles that are read from buffers.
// yardstick: own
#include "grid.h"

enum { SIDE = 7, ACROSS = (COLUMNS + SIDE - 1) / SIDE, MESHLETS = ACROSS * ((ROWS + SIDE - 1) / SIDE) };
typedef struct { uint32_t vertex_count, triangle_count, vertices[64], triangles[2 * SIDE * SIDE]; } Meshlet;

static VkPhysicalDeviceMeshShaderFeaturesEXT features = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT,
    .meshShader = VK_TRUE,
};
static Buffer meshlets;

static void cut(Meshlet *meshlet, uint32_t left, uint32_t top) {
    uint32_t columns = fmin(SIDE, COLUMNS - left), rows = fmin(SIDE, ROWS - top), corners[6 * SIDE * SIDE];
    for (uint32_t y = 0; y <= rows; y++)
        for (uint32_t x = 0; x <= columns; x++)
            meshlet->vertices[meshlet->vertex_count++] = (top + y) * (COLUMNS + 1) + left + x;
    grid_indices(corners, 0, columns, rows);
    for (const uint32_t *at = corners; at < corners + 6 * columns * rows; at += 3)
        meshlet->triangles[meshlet->triangle_count++] = at[0] | at[1] << 8 | at[2] << 16;
}

static void cut_all(void) {
    meshlets = storage_buffer(MESHLETS * sizeof(Meshlet));
    Meshlet *all = memset(meshlets.data, 0, meshlets.size);
    for (int i = 0; i < MESHLETS; i++) cut(&all[i], i % ACROSS * SIDE, i / ACROSS * SIDE);
}

const Scene scene = {.tolerance = 2, .extension = {VK_EXT_MESH_SHADER_EXTENSION_NAME, &features}, .after_setup = cut_all};

void record(VkCommandBuffer cmd) {
    const VkDescriptorType types[] = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
    Pipeline pipeline = pipeline_interface(types, 2, VK_SHADER_STAGE_MESH_BIT_EXT, sizeof to_clip);
    write_descriptor(pipeline, 0, types[0], &(VkDescriptorBufferInfo){vertices.handle, 0, VK_WHOLE_SIZE}, NULL);
    write_descriptor(pipeline, 1, types[1], &(VkDescriptorBufferInfo){meshlets.handle, 0, VK_WHOLE_SIZE}, NULL);
    state.vertex = read_spirv("meshlets.mesh");
    state.fragment = read_spirv("colour.frag");
    state.is_mesh = true;
    state.layout = pipeline.layout;
    pipeline.handle = graphics_pipeline(&state).handle;
    bind_draw(cmd, pipeline, NULL, NULL);
    vkCmdPushConstants(cmd, pipeline.layout, VK_SHADER_STAGE_MESH_BIT_EXT, 0, sizeof to_clip, &to_clip);
    PROC(vkCmdDrawMeshTasksEXT)(cmd, MESHLETS, 1, 1);
}
