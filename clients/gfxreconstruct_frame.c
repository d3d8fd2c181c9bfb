// Presents two frames whose triangle is reached only through device addresses, one of them stored in memory.
// Buffers come and go first, so a replay of the second frame alone would not get the same addresses by chance.
// It prints the device's name, and saves the second frame's pixels to the file named by its last argument.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define INFO(type, tag, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##tag, __VA_ARGS__})
#define VK(call) ((call) == VK_SUCCESS ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(1)))

enum { SIDE = 64, BYTES = SIDE * SIDE * 4 };
static const VkFormat FORMAT = VK_FORMAT_B8G8R8A8_UNORM;
static const VkRect2D AREA = {.extent = {SIDE, SIDE}};
static VkDevice device;

typedef struct {
    VkBuffer handle;
    VkDeviceMemory memory;
    VkDeviceAddress address;
    void *data;
} Buffer;

static Buffer make_buffer(void) {
    Buffer it;
    VK(vkCreateBuffer(device, INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = BYTES,
        .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT), NULL, &it.handle));
    VK(vkAllocateMemory(device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = BYTES,
        .pNext = INFO(VkMemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)),
        NULL, &it.memory));
    VK(vkBindBufferMemory(device, it.handle, it.memory, 0));
    VK(vkMapMemory(device, it.memory, 0, BYTES, 0, &it.data));
    it.address = vkGetBufferDeviceAddress(device, INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = it.handle));
    return it;
}

static VkPipelineShaderStageCreateInfo stage(VkShaderStageFlagBits kind, const char *path) {
    static uint32_t words[1 << 14];
    FILE *file = fopen(path, "rb");
    if (!file) perror(path), exit(1);
    size_t bytes = fread(words, 1, sizeof words, file);
    fclose(file);
    VkShaderModule module;
    VK(vkCreateShaderModule(device, INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = bytes, .pCode = words), NULL, &module));
    return *INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = kind, .module = module, .pName = "main");
}

static VkPipeline make_pipeline(char **paths, VkPipelineLayout layout) {
    VkPipelineShaderStageCreateInfo stages[] = {stage(VK_SHADER_STAGE_VERTEX_BIT, paths[0]), stage(VK_SHADER_STAGE_FRAGMENT_BIT, paths[1])};
    VkPipeline pipeline;
    VK(vkCreateGraphicsPipelines(device, NULL, 1, INFO(VkGraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO,
        .pNext = INFO(VkPipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO, .colorAttachmentCount = 1, .pColorAttachmentFormats = &FORMAT),
        .stageCount = 2, .pStages = stages, .layout = layout,
        .pVertexInputState = INFO(VkPipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO),
        .pInputAssemblyState = INFO(VkPipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
            .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        .pViewportState = INFO(VkPipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO,
            .viewportCount = 1, .pViewports = &(VkViewport){0, 0, SIDE, SIDE, 0, 1}, .scissorCount = 1, .pScissors = &AREA),
        .pRasterizationState = INFO(VkPipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1),
        .pMultisampleState = INFO(VkPipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = 1),
        .pColorBlendState = INFO(VkPipelineColorBlendStateCreateInfo, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
            .attachmentCount = 1, .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 15})), NULL, &pipeline));
    return pipeline;
}

static void change_layout(VkCommandBuffer cmd, VkImage image, VkImageLayout from, VkImageLayout to) {
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(cmd, all, all, 0, 0, NULL, 0, NULL, 1, INFO(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT, .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .oldLayout = from, .newLayout = to, .image = image, .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}));
}

static VkSwapchainKHR open_device(void) {
    VkInstance instance;
    VK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO,
        .pApplicationInfo = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3), .enabledExtensionCount = 2,
        .ppEnabledExtensionNames = (const char *[]){"VK_KHR_surface", "VK_EXT_headless_surface"}), NULL, &instance));
    VkPhysicalDevice physical;
    VK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(physical, &properties);
    printf("device %s\n", properties.deviceName);
    VK(vkCreateDevice(physical, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO,
        .pNext = INFO(VkPhysicalDeviceBufferDeviceAddressFeatures, PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES, .bufferDeviceAddress = VK_TRUE,
            .pNext = INFO(VkPhysicalDeviceDynamicRenderingFeatures, PHYSICAL_DEVICE_DYNAMIC_RENDERING_FEATURES, .dynamicRendering = VK_TRUE)),
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}),
        .enabledExtensionCount = 1, .ppEnabledExtensionNames = (const char *[]){"VK_KHR_swapchain"}), NULL, &device));
    VkSurfaceKHR surface;
    VK(vkCreateHeadlessSurfaceEXT(instance, INFO(VkHeadlessSurfaceCreateInfoEXT, HEADLESS_SURFACE_CREATE_INFO_EXT), NULL, &surface));
    VkSwapchainKHR swapchain;
    VK(vkCreateSwapchainKHR(device, INFO(VkSwapchainCreateInfoKHR, SWAPCHAIN_CREATE_INFO_KHR, .surface = surface, .minImageCount = 3,
        .imageFormat = FORMAT, .imageExtent = AREA.extent, .imageArrayLayers = 1, .presentMode = VK_PRESENT_MODE_FIFO_KHR,
        .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT,
        .preTransform = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR, .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR), NULL, &swapchain));
    return swapchain;
}

int main(int count, char **arguments) {
    if (count != 4) return fputs("usage: VERTEX.spv FRAGMENT.spv PIXELS\n", stderr), 2;
    VkSwapchainKHR swapchain = open_device();
    Buffer gone[] = {make_buffer(), make_buffer(), make_buffer()}, root = make_buffer(), corners = make_buffer(), pixels = make_buffer();
    for (int i = 0; i < 3; i++) vkDestroyBuffer(device, gone[i].handle, NULL), vkFreeMemory(device, gone[i].memory, NULL);
    memcpy(root.data, &corners.address, sizeof corners.address);
    const float places_and_colours[] = {-1, -1, 0, 1, 1, 0, 0, 1, 1, -1, 0, 1, 0, 1, 0, 1, -1, 1, 0, 1, 0, 0, 1, 1};
    memcpy(corners.data, places_and_colours, sizeof places_and_colours);

    VkPipelineLayout layout;
    VK(vkCreatePipelineLayout(device, INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_VERTEX_BIT, 0, 8}), NULL, &layout));
    VkPipeline pipeline = make_pipeline(arguments + 1, layout);
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkImage images[8];
    VK(vkGetSwapchainImagesKHR(device, swapchain, &(uint32_t){8}, images));
    VkCommandPool pool;
    VK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));

    for (int frame = 0; frame < 2; frame++) {
        VkFence fence;
        uint32_t index;
        VK(vkCreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
        VK(vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, NULL, fence, &index));
        VK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
        VkImageView view;
        VK(vkCreateImageView(device, INFO(VkImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = images[index], .format = FORMAT,
            .viewType = VK_IMAGE_VIEW_TYPE_2D, .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}), NULL, &view));
        VkCommandBuffer cmd;
        VK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
            .commandPool = pool, .commandBufferCount = 1), &cmd));
        VK(vkBeginCommandBuffer(cmd, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
        change_layout(cmd, images[index], VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
        vkCmdBeginRendering(cmd, INFO(VkRenderingInfo, RENDERING_INFO, .renderArea = AREA, .layerCount = 1, .colorAttachmentCount = 1,
            .pColorAttachments = INFO(VkRenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO, .imageView = view,
                .imageLayout = VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .clearValue.color.float32 = {0, 0, 0, 1})));
        vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
        vkCmdPushConstants(cmd, layout, VK_SHADER_STAGE_VERTEX_BIT, 0, 8, &root.address);
        vkCmdDraw(cmd, 3, 1, 0, 0);
        vkCmdEndRendering(cmd);
        change_layout(cmd, images[index], VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_GENERAL);
        vkCmdCopyImageToBuffer(cmd, images[index], VK_IMAGE_LAYOUT_GENERAL, pixels.handle, 1,
            &(VkBufferImageCopy){.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {SIDE, SIDE, 1}});
        change_layout(cmd, images[index], VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
        VK(vkEndCommandBuffer(cmd));
        VK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &cmd), NULL));
        VK(vkQueueWaitIdle(queue));
        VK(vkQueuePresentKHR(queue, INFO(VkPresentInfoKHR, PRESENT_INFO_KHR, .swapchainCount = 1, .pSwapchains = &swapchain, .pImageIndices = &index)));
    }
    VK(vkDeviceWaitIdle(device));
    FILE *file = fopen(arguments[3], "wb");
    return !file || fwrite(pixels.data, BYTES, 1, file) != 1 || fclose(file);
}
