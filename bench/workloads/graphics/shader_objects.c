// The frame of `draws`, with shader objects that are bound again before each draw.
// yardstick: own
#include "cubes.h"

// VK_EXT_shader_object is newer than Debian 12's headers.
enum { FEATURES_TYPE = 1000482000, SHADER_TYPE = 1000482002, CODE_IS_SPIRV = 1 };
typedef struct {
    int type;
    const void *next;
    VkFlags flags, stage, next_stages, code_type;
    size_t bytes;
    const void *code;
    const char *name;
    uint32_t set_count;
    const VkDescriptorSetLayout *sets;
    uint32_t range_count;
    const VkPushConstantRange *ranges;
    const VkSpecializationInfo *constants;
} ShaderInfo;
typedef VkResult (*PFN_create)(VkDevice, uint32_t, const ShaderInfo *, const void *, void **);
typedef void (*PFN_bind)(VkCommandBuffer, uint32_t, const VkShaderStageFlagBits *, void *const *);

static VkPhysicalDeviceDynamicRenderingFeatures rendering = {
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DYNAMIC_RENDERING_FEATURES, NULL, VK_TRUE};
static struct { int type; void *next; VkBool32 is_on; } features = {FEATURES_TYPE, &rendering, VK_TRUE};

const Scene scene = {.depth = true, .tolerance = 2, .extension = {"VK_EXT_shader_object", &features}, .is_dynamic = true};

static void set_state(VkCommandBuffer cmd) {
    VkVertexInputBindingDescription2EXT binding = {
        VK_STRUCTURE_TYPE_VERTEX_INPUT_BINDING_DESCRIPTION_2_EXT, .stride = 16, .divisor = 1};
    VkStructureType type = VK_STRUCTURE_TYPE_VERTEX_INPUT_ATTRIBUTE_DESCRIPTION_2_EXT;
    VkVertexInputAttributeDescription2EXT attributes[] = {
        {type, NULL, 0, 0, VK_FORMAT_R32G32B32_SFLOAT, 0}, {type, NULL, 1, 0, VK_FORMAT_R32_SFLOAT, 12}};
    PROC(vkCmdSetVertexInputEXT)(cmd, 1, &binding, 2, attributes);
    PROC(vkCmdSetPrimitiveTopology)(cmd, VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST);
    PROC(vkCmdSetPrimitiveRestartEnable)(cmd, VK_FALSE);
    PROC(vkCmdSetViewportWithCount)(cmd, 1, &(VkViewport){0, 0, WIDTH, HEIGHT, 0, 1});
    PROC(vkCmdSetScissorWithCount)(cmd, 1, &(VkRect2D){.extent = {WIDTH, HEIGHT}});
    PROC(vkCmdSetRasterizerDiscardEnable)(cmd, VK_FALSE);
    PROC(vkCmdSetPolygonModeEXT)(cmd, VK_POLYGON_MODE_FILL);
    PROC(vkCmdSetCullMode)(cmd, VK_CULL_MODE_BACK_BIT);
    PROC(vkCmdSetFrontFace)(cmd, VK_FRONT_FACE_COUNTER_CLOCKWISE);
    PROC(vkCmdSetDepthBiasEnable)(cmd, VK_FALSE);
    PROC(vkCmdSetRasterizationSamplesEXT)(cmd, VK_SAMPLE_COUNT_1_BIT);
    PROC(vkCmdSetSampleMaskEXT)(cmd, VK_SAMPLE_COUNT_1_BIT, &(VkSampleMask){1});
    PROC(vkCmdSetAlphaToCoverageEnableEXT)(cmd, VK_FALSE);
    PROC(vkCmdSetDepthTestEnable)(cmd, VK_TRUE);
    PROC(vkCmdSetDepthWriteEnable)(cmd, VK_TRUE);
    PROC(vkCmdSetDepthCompareOp)(cmd, VK_COMPARE_OP_LESS);
    PROC(vkCmdSetStencilTestEnable)(cmd, VK_FALSE);
    PROC(vkCmdSetColorBlendEnableEXT)(cmd, 0, 1, &(VkBool32){VK_FALSE});
    PROC(vkCmdSetColorWriteMaskEXT)(cmd, 0, 1, &(VkColorComponentFlags){15});
}

void record(VkCommandBuffer cmd) {
    const VkShaderStageFlagBits stages[] = {VK_SHADER_STAGE_VERTEX_BIT, VK_SHADER_STAGE_FRAGMENT_BIT};
    VkPushConstantRange range = {stages[0] | stages[1], 0, sizeof(Push)};
    Pipeline interface = pipeline_interface(NULL, 0, range.stageFlags, range.size);
    void *shaders[2];
    for (int i = 0; i < 2; i++) {
        Spirv code = read_spirv(i ? "draws.frag" : "draws.vert");
        ShaderInfo info = {SHADER_TYPE, NULL, 0, stages[i], i ? 0 : stages[1], CODE_IS_SPIRV,
                           code.bytes, code.words, "main", .range_count = 1, .ranges = &range};
        VK(((PFN_create)vkGetDeviceProcAddr(vk.device, "vkCreateShadersEXT"))(vk.device, 1, &info, NULL, &shaders[i]));
        OWN(vkGetDeviceProcAddr(vk.device, "vkDestroyShaderEXT"), shaders[i]);
    }
    set_state(cmd);
    vkCmdBindVertexBuffers(cmd, 0, 1, &vertices.handle, &(VkDeviceSize){0});
    vkCmdBindIndexBuffer(cmd, indices.handle, 0, VK_INDEX_TYPE_UINT32);
    PFN_bind bind = (PFN_bind)vkGetDeviceProcAddr(vk.device, "vkCmdBindShadersEXT");
    for (int i = 0; i < DRAWS; i++) {
        bind(cmd, 2, stages, shaders);
        draw_cube(cmd, interface, i);
    }
}
