#pragma once

#include "core/runtime/onednn/versions.h"

namespace ember::runtime::onednn {

// oneDNN is loaded when the first graph runs. Linking its 40 MB would slow the start of every command, and would load
// OpenMP before its waiting policy can be set. For use inside this folder only.

// clang-format off
#define EMBER_ONEDNN_FUNCTIONS(each) \
    each(engine_create) each(get_effective_cpu_isa) each(memory_create) each(memory_desc_equal) \
    each(memory_desc_get_size) each(memory_destroy) each(memory_set_data_handle) each(post_ops_append_eltwise) \
    each(post_ops_append_sum) each(post_ops_create) each(post_ops_destroy) each(primitive_attr_create) \
    each(primitive_attr_destroy) each(primitive_attr_set_post_ops) each(primitive_attr_set_scratchpad_mode) \
    each(primitive_create) each(primitive_desc_destroy) each(primitive_desc_query) each(primitive_desc_query_md) \
    each(primitive_destroy) each(primitive_execute) each(reorder_primitive_desc_create) each(sgemm) \
    each(stream_create) EMBER_ONEDNN_OF_THIS_VERSION(each)
// clang-format on

struct Library {
// NOLINTBEGIN(bugprone-macro-parentheses): they declare members
#define EMBER_DECLARE(name) decltype(&dnnl_##name) name = nullptr;
#define EMBER_DECLARE_RENAMED(name, ...) decltype(&EMBER_ONEDNN_NAME(__VA_ARGS__)) name = nullptr;
    // NOLINTEND(bugprone-macro-parentheses)
    EMBER_ONEDNN_FUNCTIONS(EMBER_DECLARE)
    EMBER_ONEDNN_RENAMED(EMBER_DECLARE_RENAMED)
#undef EMBER_DECLARE
#undef EMBER_DECLARE_RENAMED

    dnnl_engine_t engine = nullptr;
    dnnl_stream_t stream = nullptr;
};

/// Fails with Unsupported where oneDNN is not installed.
const Library& library();
/// Throws unless the status is a success.
void check(dnnl_status_t status);

}  // namespace ember::runtime::onednn
