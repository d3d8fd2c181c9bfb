// Shared by the workloads whose invocations, 64 to a workgroup, each write one word.
#include "latency.h"

// The results are at binding 0, and a uniform buffer whose words are 0, 3, 6... is at binding 1.
static inline Pipeline words_pipeline(Spirv code, Buffer results, Buffer table) {
    VkDescriptorType types[] = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER};
    Pipeline kernel = pipeline_interface(types, COUNT(types), VK_SHADER_STAGE_COMPUTE_BIT, 0);
    write_descriptor(kernel, 0, types[0], &(VkDescriptorBufferInfo){results.handle, 0, VK_WHOLE_SIZE}, NULL);
    write_descriptor(kernel, 1, types[1], &(VkDescriptorBufferInfo){table.handle, 0, VK_WHOLE_SIZE}, NULL);
    return with_compute_shader(kernel, code);
}

static inline Buffer uniform_table(void) {
    Buffer table = buffer_for(VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, 16384);
    for (uint32_t i = 0; i < table.size / 4; i++) table.u[i] = 3 * i;
    return table;
}

// Milliseconds from SPIR-V in memory to the end of its dispatch.
static inline double compute_words(const char *shader, uint32_t count, uint32_t (*expect)(uint32_t id)) {
    uint32_t *expected = allocate(4 * count);
    for (uint32_t id = 0; id < count; id++) expected[id] = expect(id);
    Spirv code = read_spirv(shader);
    open_device(VK_QUEUE_COMPUTE_BIT);
    Buffer results = storage_buffer(4 * count), table = uniform_table();
    poison(results);

    start_clock();
    VkCommandBuffer cmd = begin_commands();
    dispatch(cmd, words_pipeline(code, results, table), NULL, count / 64, 1);
    end_commands(cmd);
    submit_each_run(cmd);
    double elapsed = stop_clock();

    expect_words(results, expected, 0);
    return elapsed;
}
