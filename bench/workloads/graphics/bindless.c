// The frame of `bindless_set`, with its textures in a descriptor buffer.
// yardstick: own
#include "tiles.h"

static VkPhysicalDeviceDescriptorBufferFeaturesEXT features = {
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT, &indexing, .descriptorBuffer = VK_TRUE};

const Scene scene = {.tolerance = 4, .extension = {VK_EXT_DESCRIPTOR_BUFFER_EXTENSION_NAME, &features, true}};

void record(VkCommandBuffer cmd) {
    VkPhysicalDeviceDescriptorBufferPropertiesEXT sizes = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_PROPERTIES_EXT};
    vkGetPhysicalDeviceProperties2(vk.physical, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &sizes});
    if (!sizes.combinedImageSamplerDescriptorSingleArray) fail("images and samplers are kept apart");
    VkDescriptorSetLayout layout = make_layouts(VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT);
    VkDeviceSize bytes, start, each = sizes.combinedImageSamplerDescriptorSize;
    PROC(vkGetDescriptorSetLayoutSizeEXT)(vk.device, layout, &bytes);
    PROC(vkGetDescriptorSetLayoutBindingOffsetEXT)(vk.device, layout, 0, &start);
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_SAMPLER_DESCRIPTOR_BUFFER_BIT_EXT |
                               VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    Buffer table = buffer_for(usage, bytes);
    for (int i = 0; i < TEXTURES; i++) {
        VkDescriptorImageInfo image = image_info(i);
        VkDescriptorGetInfoEXT info = {VK_STRUCTURE_TYPE_DESCRIPTOR_GET_INFO_EXT, NULL,
                                       VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, {.pCombinedImageSampler = &image}};
        PROC(vkGetDescriptorEXT)(vk.device, &info, each, (char *)table.data + start + i * each);
    }
    VkBufferDeviceAddressInfo named = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL, table.handle};
    VkDescriptorBufferBindingInfoEXT binding = {VK_STRUCTURE_TYPE_DESCRIPTOR_BUFFER_BINDING_INFO_EXT, NULL,
                                                PROC(vkGetBufferDeviceAddress)(vk.device, &named), usage};
    PROC(vkCmdBindDescriptorBuffersEXT)(cmd, 1, &binding);
    PROC(vkCmdSetDescriptorBufferOffsetsEXT)(cmd, VK_PIPELINE_BIND_POINT_GRAPHICS, state.layout, 0, 1,
                                             &(uint32_t){0}, &(VkDeviceSize){0});
    state.flags = VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT;
    draw_tiles(cmd);
}
