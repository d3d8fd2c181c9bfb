// Tiles that choose among 64 textures in a descriptor set.
// yardstick: own
#include "tiles.h"

const Scene scene = {.tolerance = 4, .extension = {VK_EXT_DESCRIPTOR_INDEXING_EXTENSION_NAME, &indexing}};

void record(VkCommandBuffer cmd) {
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    VkDescriptorSetLayout layout = make_layouts(0);
    VkDescriptorPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                            .poolSizeCount = 1, .pPoolSizes = &(VkDescriptorPoolSize){type, TEXTURES}};
    VkDescriptorSetAllocateInfo set_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorSetCount = 1, .pSetLayouts = &layout};
    VK(vkCreateDescriptorPool(vk.device, &pool_info, NULL, &set_info.descriptorPool));
    OWN(vkDestroyDescriptorPool, set_info.descriptorPool);
    VkDescriptorImageInfo images[TEXTURES];
    for (int i = 0; i < TEXTURES; i++) images[i] = image_info(i);
    VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .descriptorCount = TEXTURES,
                                  .descriptorType = type, .pImageInfo = images};
    VK(vkAllocateDescriptorSets(vk.device, &set_info, &write.dstSet));
    vkUpdateDescriptorSets(vk.device, 1, &write, 0, NULL);
    vkCmdBindDescriptorSets(cmd, VK_PIPELINE_BIND_POINT_GRAPHICS, state.layout, 0, 1, &write.dstSet, 0, NULL);
    draw_tiles(cmd);
}
