#pragma once

#include <oneapi/dnnl/dnnl.h>

#include <cstdint>
#include <memory>
#include <span>
#include <tuple>

// All that differs between oneDNN 2 and 3. In version 2 a memory descriptor is a struct, and a primitive is described
// in two steps. Version 3 hides the struct, and takes one step.
namespace ember::runtime::onednn {

// clang-format off
/// Our name for a function, then its names in versions 2 and 3.
#define EMBER_ONEDNN_RENAMED(each) \
    each(batchNormalisation, batch_normalization_forward_desc_init, batch_normalization_forward_primitive_desc_create) \
    each(binary, binary_desc_init, binary_primitive_desc_create) \
    each(convolution, dilated_convolution_forward_desc_init, convolution_forward_primitive_desc_create) \
    each(deconvolution, dilated_deconvolution_forward_desc_init, deconvolution_forward_primitive_desc_create) \
    each(eltwise, eltwise_forward_desc_init, eltwise_forward_primitive_desc_create) \
    each(innerProduct, inner_product_forward_desc_init, inner_product_forward_primitive_desc_create) \
    each(layoutByStrides, memory_desc_init_by_strides, memory_desc_create_with_strides) \
    each(layoutByTag, memory_desc_init_by_tag, memory_desc_create_with_tag) \
    each(localResponse, lrn_forward_desc_init, lrn_forward_primitive_desc_create) \
    each(matMul, matmul_desc_init, matmul_primitive_desc_create) \
    each(pooling, pooling_v2_forward_desc_init, pooling_forward_primitive_desc_create) \
    each(reduction, reduction_desc_init, reduction_primitive_desc_create) \
    each(resampling, resampling_forward_desc_init, resampling_forward_primitive_desc_create) \
    each(softmax, softmax_v2_forward_desc_init, softmax_forward_primitive_desc_create)
// clang-format on

#if DNNL_VERSION_MAJOR == 2

#define EMBER_ONEDNN_NAME(inVersion2, inVersion3) dnnl_##inVersion2
#define EMBER_ONEDNN_OF_THIS_VERSION(each) each(primitive_desc_create)

using Descriptor = dnnl_memory_desc_t;

/// Null where `fill` refuses its arguments.
std::shared_ptr<const Descriptor> makeDescriptor(const auto& /*dnnl*/, auto fill, auto... arguments) {
    auto made = std::make_shared<Descriptor>();
    return fill(made.get(), arguments...) == dnnl_success ? made : nullptr;
}

std::span<const dnnl_dim_t> dimsIn(const auto& /*dnnl*/, const Descriptor* layout) {
    return {layout->dims, static_cast<std::size_t>(layout->ndims)};
}

dnnl_data_type_t typeIn(const auto& /*dnnl*/, const Descriptor* layout) {
    return layout->data_type;
}

/// The arguments of a primitive whose result has the layout of its source.
inline auto sourceAndResult(const Descriptor* layout) {
    return std::tuple(layout);
}

dnnl_status_t appendSum(const auto& dnnl, dnnl_post_ops_t steps) {
    return dnnl.post_ops_append_sum(steps, 1);
}

dnnl_status_t appendEltwise(const auto& dnnl, dnnl_post_ops_t steps, auto... function) {
    return dnnl.post_ops_append_eltwise(steps, 1, function...);
}

/// Null where oneDNN has no such primitive.
template <typename Operation, typename... Parameters>
dnnl_primitive_desc_t describe(const auto& dnnl, dnnl_status_t (*fill)(Operation*, Parameters...),
                               const_dnnl_primitive_attr_t attributes, auto... arguments) {
    Operation operation;
    dnnl_primitive_desc_t made = nullptr;
    const bool exists = fill(&operation, arguments...) == dnnl_success &&
                        dnnl.primitive_desc_create(&made, &operation, attributes, dnnl.engine, nullptr) == dnnl_success;
    return exists ? made : nullptr;
}

#else

#define EMBER_ONEDNN_NAME(inVersion2, inVersion3) dnnl_##inVersion3
#define EMBER_ONEDNN_OF_THIS_VERSION(each) each(memory_desc_destroy) each(memory_desc_query)

using Descriptor = dnnl_memory_desc;

std::shared_ptr<const Descriptor> makeDescriptor(const auto& dnnl, auto create, auto... arguments) {
    Descriptor* made = nullptr;
    return create(&made, arguments...) == dnnl_success ? std::shared_ptr<Descriptor>(made, dnnl.memory_desc_destroy)
                                                       : nullptr;
}

std::span<const dnnl_dim_t> dimsIn(const auto& dnnl, const Descriptor* layout) {
    std::int32_t rank = 0;
    const dnnl_dims_t* dims = nullptr;
    dnnl.memory_desc_query(layout, dnnl_query_ndims_s32, &rank);
    dnnl.memory_desc_query(layout, dnnl_query_dims, static_cast<void*>(&dims));
    return {rank > 0 ? *dims : nullptr, static_cast<std::size_t>(rank)};
}

dnnl_data_type_t typeIn(const auto& dnnl, const Descriptor* layout) {
    dnnl_data_type_t type = dnnl_data_type_undef;
    dnnl.memory_desc_query(layout, dnnl_query_data_type, &type);
    return type;
}

inline auto sourceAndResult(const Descriptor* layout) {
    return std::tuple(layout, layout);
}

dnnl_status_t appendSum(const auto& dnnl, dnnl_post_ops_t steps) {
    return dnnl.post_ops_append_sum(steps, 1, 0, dnnl_data_type_undef);
}

dnnl_status_t appendEltwise(const auto& dnnl, dnnl_post_ops_t steps, auto... function) {
    return dnnl.post_ops_append_eltwise(steps, function...);
}

dnnl_primitive_desc_t describe(const auto& dnnl, auto create, const_dnnl_primitive_attr_t attributes,
                               auto... arguments) {
    dnnl_primitive_desc_t made = nullptr;
    return create(&made, dnnl.engine, arguments..., attributes) == dnnl_success ? made : nullptr;
}

#endif

}  // namespace ember::runtime::onednn
