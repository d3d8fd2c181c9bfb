// For each M N K among its arguments, multiplies two random matrices on Vulkan and on the CPU, and
// prints how far the results are apart. The weights are floats and 8-bit blocks in turn.

#include <ggml-alloc.h>
#include <ggml-cpu.h>
#include <ggml-vulkan.h>
#include <stdio.h>
#include <stdlib.h>

static float *product(ggml_backend_t backend, enum ggml_type type, int m, int n, int k, const float *values) {
    struct ggml_context *context = ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    struct ggml_tensor *a = ggml_new_tensor_2d(context, type, k, m);
    struct ggml_tensor *b = ggml_new_tensor_2d(context, GGML_TYPE_F32, k, n);
    struct ggml_tensor *c = ggml_mul_mat(context, a, b);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    void *weights = malloc(ggml_nbytes(a));
    ggml_quantize_chunk(type, values, weights, 0, m, k, NULL);
    ggml_backend_tensor_set(a, weights, 0, ggml_nbytes(a));
    ggml_backend_tensor_set(b, values + m * k, 0, ggml_nbytes(b));
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, c);
    ggml_backend_graph_compute(backend, graph);
    float *result = malloc(ggml_nbytes(c));
    ggml_backend_tensor_get(c, result, 0, ggml_nbytes(c));
    free(weights);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return result;
}

int main(int count, char **words) {
    ggml_backend_t vulkan = ggml_backend_vk_init(0), cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, 1);
    printf("device %s\n", ggml_backend_dev_description(ggml_backend_get_device(vulkan)));
    for (int at = 1; at + 2 < count; at += 3) {
        int m = atoi(words[at]), n = atoi(words[at + 1]), k = atoi(words[at + 2]);
        float *values = malloc(sizeof *values * k * (m + n));
        for (int i = 0; i < k * (m + n); i++) values[i] = 2.0f * rand() / RAND_MAX - 1;
        enum ggml_type type = at % 2 ? GGML_TYPE_F32 : GGML_TYPE_Q8_0;
        float *got = product(vulkan, type, m, n, k, values), *wanted = product(cpu, type, m, n, k, values);
        double error = 0, size = 0;
        for (int i = 0; i < m * n; i++) {
            error += (got[i] - wanted[i]) * (got[i] - wanted[i]);
            size += wanted[i] * wanted[i];
        }
        printf("error %g\n", error / size);
        free(values);
        free(got);
        free(wanted);
    }
}
