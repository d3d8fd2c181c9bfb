// Eight recurrent networks, recorded one after another. Each is a chain of one-workgroup dispatches, with
// a barrier on its own buffer between them, so only whole chains can run side by side.
// yardstick: own
#include "compute.h"

enum { CHAINS = 8, STEPS = 64, WIDTH = 256 };
static Buffer weights, inputs[CHAINS], states[CHAINS];
static float expected[CHAINS][STEPS * WIDTH];

// No state is overwritten, so one that is read too early is still poisoned.
void setup(void) {
    fill_floats(weights = storage_buffer(WIDTH * WIDTH * 4), -0.1f, 0.1f);
    for (int chain = 0; chain < CHAINS; chain++) {
        fill_floats(inputs[chain] = storage_buffer(STEPS * WIDTH * 4), -1, 1);
        states[chain] = output_buffer(STEPS * WIDTH * 4);
    }
}

void native(void) {
#pragma omp parallel for
    for (int chain = 0; chain < CHAINS; chain++)
        for (int step = 0; step < STEPS; step++) {
            float *state = &expected[chain][step * WIDTH], sum[WIDTH];
            memcpy(sum, &inputs[chain].f[step * WIDTH], sizeof sum);
            for (int k = 0; step > 0 && k < WIDTH; k++)
                for (int i = 0; i < WIDTH; i++) sum[i] += state[k - WIDTH] * weights.f[k * WIDTH + i];
            for (int i = 0; i < WIDTH; i++) state[i] = sum[i] / (1 + fabsf(sum[i]));
        }
}

static void buffer_barrier(VkCommandBuffer cmd, Buffer buffer) {
    VkBufferMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_SHADER_READ_BIT,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .buffer = buffer.handle,
        .size = VK_WHOLE_SIZE,
    };
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    vkCmdPipelineBarrier(cmd, stage, stage, 0, 0, NULL, 1, &barrier, 0, NULL);
}

void record(VkCommandBuffer cmd) {
    for (int chain = 0; chain < CHAINS; chain++) {
        Pipeline kernel = KERNEL("chains.comp", 4, weights, inputs[chain], states[chain]);
        for (uint32_t step = 0; step < STEPS; step++) {
            if (step > 0) buffer_barrier(cmd, states[chain]);
            dispatch(cmd, kernel, &step, 1, 1);
        }
    }
}

// Each step adds 256 roundings of values below 4, and passes earlier ones on with a gain below 1.
void verify(void) {
    for (int chain = 0; chain < CHAINS; chain++)
        expect_floats(states[chain], expected[chain], (Tolerance){.absolute = 1e-4});
}
