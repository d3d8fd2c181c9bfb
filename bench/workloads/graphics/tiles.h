// 4,000 overlapping tiles in one draw, each with one of 64 textures: all of a workload but `scene` and record().
#include "pixels.h"

enum { TILES = 4000, TEXTURES = 64 };
typedef struct { float x, y, u, v, texture; } Vertex;

static DrawState state = {.attributes = {2, 3}, .push_bytes = sizeof to_clip};
static Buffer vertices, indices;
static Texture textures[TEXTURES];
static float phase;

static VkPhysicalDeviceVulkan12Features indexing = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
    .descriptorIndexing = VK_TRUE,
    .shaderSampledImageArrayNonUniformIndexing = VK_TRUE,
    .bufferDeviceAddress = VK_TRUE,
};

static vec4 paint(float u, float v) {
    return (vec4){0.5f + 0.4f * sinf(TAU * u + phase), 0.5f + 0.4f * sinf(TAU * v + 2 * phase), phase / TEXTURES, 1};
}

void setup(void) {
    for (int i = 0; i < TEXTURES; i++, phase++) textures[i] = make_texture(64, true, paint);
    vertices = geometry_buffer(4 * TILES * sizeof(Vertex));
    indices = geometry_buffer(6 * TILES * 4);
    Vertex *vertex = vertices.data;
    for (int i = 0; i < TILES; i++) {
        float x = random_in(-20, WIDTH), y = random_in(-20, HEIGHT), side = random_in(16, 64);
        float texture = (random_u32() >> 8) % TEXTURES;
        for (int c = 0; c < 4; c++) *vertex++ = (Vertex){snap(x + c % 2 * side), snap(y + c / 2 * side), c % 2, c / 2, texture};
        grid_indices(&indices.u[6 * i], 4 * i, 1, 1);
    }
}

// Makes the layout of the one set, and that of the pipeline.
static VkDescriptorSetLayout make_layouts(VkDescriptorSetLayoutCreateFlags flags) {
    VkDescriptorSetLayoutCreateInfo set_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .flags = flags,
        .bindingCount = 1,
        .pBindings = &(VkDescriptorSetLayoutBinding){0, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, TEXTURES,
                                                     VK_SHADER_STAGE_FRAGMENT_BIT},
    };
    VkDescriptorSetLayout set;
    VK(vkCreateDescriptorSetLayout(vk.device, &set_info, NULL, &set));
    OWN(vkDestroyDescriptorSetLayout, set);
    VkPipelineLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &set,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_VERTEX_BIT, 0, sizeof to_clip},
    };
    VK(vkCreatePipelineLayout(vk.device, &info, NULL, &state.layout));
    OWN(vkDestroyPipelineLayout, state.layout);
    return set;
}

static VkDescriptorImageInfo image_info(int i) {
    return (VkDescriptorImageInfo){textures[i].sampler, textures[i].view, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
}

static void draw_tiles(VkCommandBuffer cmd) {
    state.vertex = read_spirv("tiles.vert");
    state.fragment = read_spirv("tiles.frag");
    bind_draw(cmd, graphics_pipeline(&state), &vertices, &indices);
    vkCmdPushConstants(cmd, state.layout, VK_SHADER_STAGE_VERTEX_BIT, 0, sizeof to_clip, &to_clip);
    vkCmdDrawIndexed(cmd, 6 * TILES, 1, 0, 0, 0);
}

static vec4 shade(Fragment *f) { return reference_texture(&textures[lroundf(f->in[0][2])], f, 0); }

static Corner corner(uint32_t index) {
    const Vertex *v = (const Vertex *)vertices.data + index;
    return (Corner){pixel_to_clip(v->x, v->y), {{v->u, v->v, v->texture}}};
}

void reference(void) { reference_indexed(&state, indices.u, 6 * TILES, corner, shade); }
