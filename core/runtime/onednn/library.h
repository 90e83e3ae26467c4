#pragma once

#include <oneapi/dnnl/dnnl.h>

namespace ember::runtime::onednn {

// oneDNN is loaded when the first graph runs. Linking its 40 MB would slow the start of every command, and would load
// OpenMP before its waiting policy can be set. For use inside this folder only.

#define EMBER_ONEDNN_FUNCTIONS(each)                                                                                   \
    each(batch_normalization_forward_desc_init) each(binary_desc_init) each(dilated_convolution_forward_desc_init)     \
        each(dilated_deconvolution_forward_desc_init) each(eltwise_forward_desc_init) each(engine_create) each(        \
            get_effective_cpu_isa) each(inner_product_forward_desc_init) each(layer_normalization_forward_desc_init)   \
            each(lrn_forward_desc_init) each(matmul_desc_init) each(memory_create) each(memory_desc_equal)             \
                each(memory_desc_get_size) each(memory_desc_init_by_strides) each(memory_desc_init_by_tag)             \
                    each(memory_destroy) each(memory_set_data_handle) each(pooling_v2_forward_desc_init)               \
                        each(post_ops_append_eltwise) each(post_ops_append_sum) each(post_ops_create)                  \
                            each(post_ops_destroy) each(primitive_attr_create) each(primitive_attr_destroy)            \
                                each(primitive_attr_set_post_ops) each(primitive_attr_set_scratchpad_mode)             \
                                    each(primitive_create) each(primitive_desc_create) each(primitive_desc_destroy)    \
                                        each(primitive_desc_query) each(primitive_desc_query_md)                       \
                                            each(primitive_destroy) each(primitive_execute) each(reduction_desc_init)  \
                                                each(reorder_primitive_desc_create) each(resampling_forward_desc_init) \
                                                    each(sgemm) each(softmax_v2_forward_desc_init) each(stream_create)

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define EMBER_DECLARE(name) decltype(&dnnl_##name) name = nullptr;
    EMBER_ONEDNN_FUNCTIONS(EMBER_DECLARE)
#undef EMBER_DECLARE

    // Of the OpenMP library that oneDNN brings along. Null where it was built with another kind of threads.
    void (*runOnTeam)(void (*work)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
    void (*setTeamSize)(int threads) = nullptr;
    int (*isInsideTeam)() = nullptr;

    dnnl_engine_t engine = nullptr;
    dnnl_stream_t stream = nullptr;
};

/// Fails with Unsupported where oneDNN is not installed.
const Library& library();
/// Throws unless the status is a success.
void check(dnnl_status_t status);

}  // namespace ember::runtime::onednn
