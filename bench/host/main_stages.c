// Times one frame of a workload that has tessellation or geometry shaders.
#include "scene.h"

int main(void) {
    VkPhysicalDeviceFeatures features = {.tessellationShader = VK_TRUE, .geometryShader = VK_TRUE};
    open_device_with(VK_QUEUE_GRAPHICS_BIT, &features);
    time_scene();
}
