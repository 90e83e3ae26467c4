#include "core/formats/burn/record/quant_scheme.h"

#include "core/formats/burn/record/spelling.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

constexpr std::size_t mostBlockAxes = 5;

std::optional<DType> scaleTypeNamed(std::string_view name) {
    if (name == "UE8M0")
        return DType::F8E8M0;
    return name == "UE4M3" ? DType::F8E4M3 : plainDTypeNamed(name);
}

/// From `{storage, len}`; empty if that is not a valid size.
Shape blockSize(const Node* size) {
    const Node* storage = size != nullptr ? size->find("storage") : nullptr;
    const auto length = storage != nullptr ? unsignedOf(size->find("len")) : std::nullopt;
    std::optional<Shape> block = length ? shapeIn(storage) : std::nullopt;
    if (!block || *length > block->size())
        return {};
    block->resize(*length);
    return std::ranges::count(*block, 0) == 0 ? *block : Shape();
}

NodePtr blockSizeNode(Shape block) {
    const std::uint64_t length = block.size();
    block.resize(mostBlockAxes, 1);
    return groupNode(NodeKind::Struct, {{"storage", shapeNode(block)}, {"len", scalarNode(length)}});
}

std::optional<QuantScheme> parseInlineScale(const Node& payload, bool isAffine) {
    const auto scale = realOf(payload.find("scale"));
    const auto offset = isAffine ? realOf(payload.find("offset")) : 0.0;
    if (!scale || !offset || !(*offset >= INT8_MIN && *offset <= INT8_MAX))
        return std::nullopt;
    return QuantScheme{.spelling = {14},
                       .isAffine = isAffine,
                       .inlineScale = std::pair(static_cast<float>(*scale), static_cast<int>(*offset))};
}

/// The spellings of Burn 0.19 and later.
std::optional<QuantScheme> parseModern(const Node& scheme) {
    const Node* store = scheme.find("store");
    QuantScheme parsed{.spelling = {variantOf(store) == "U32" ? 19 : 20}, .value = variantOf(scheme.find("value"))};
    if (variantOf(scheme.find("mode")) != "Symmetric" || parsed.bits() == 0)
        return std::nullopt;
    parsed.packedAxis = unsignedOf(payloadOf(store)).value_or(0);

    const Node* blocks = nullptr;
    std::string scaleType;
    if (const Node* level = scheme.find("level")) {
        scaleType = variantOf(scheme.find("param"));
        blocks = variantOf(level) == "Tensor" ? nullptr : level;
        parsed.block = blockSize(payloadOf(level));
    } else {
        parsed.spelling = {22};
        scaleType = variantOf(scheme.find("tensor"));
        if (const Node* block = scheme.find("block"); block != nullptr && block->kind != NodeKind::None) {
            blocks = block;
            parsed.block = blockSize(block->find("size"));
            parsed.hasGlobalScale = !scaleType.empty();
            scaleType = variantOf(block->find("dtype"));
        }
    }
    const std::optional<DType> dtype = scaleType.empty() ? DType::F32 : scaleTypeNamed(scaleType);
    if (!dtype || (blocks != nullptr && parsed.block.empty()))
        return std::nullopt;
    parsed.scaleType = *dtype;
    return parsed;
}

NodePtr structOf(Children fields) {
    return groupNode(NodeKind::Struct, std::move(fields));
}

NodePtr spelledBefore19(const QuantScheme& scheme, BurnRelease spelling, float scale, int offset) {
    if (scheme.bits() != 8 || !scheme.block.empty() || (scheme.isAffine && spelling > BurnRelease{16}))
        return nullptr;
    const NodePtr marker = groupNode(NodeKind::Tuple, {});
    const std::string mode = scheme.isAffine ? "PerTensorAffine" : "PerTensorSymmetric";
    switch (spelling.minor) {
    case 14:
        return variantNode(
            mode + "Int8",
            scheme.isAffine
                ? structOf({{"scale", scalarNode(scale)}, {"offset", scalarNode(std::int64_t{offset})}, {"_a", marker}})
                : structOf({{"scale", scalarNode(scale)}, {"_q", marker}}));
    case 16: return variantNode(mode, variantNode("QInt8"));
    case 17:
        return variantNode("PerTensor", listNode(NodeKind::Tuple, {variantNode("Symmetric"), variantNode("QInt8")}));
    default:
        return structOf({{"level", variantNode("Tensor")},
                         {"mode", variantNode("Symmetric")},
                         {"q_type", variantNode("QInt8")},
                         {"acc_precision", variantNode("Full")},
                         {"propagation", variantNode("Inhibit")}});
    }
}

}  // namespace

BurnRelease quantSpellingOf(BurnRelease release) {
    return release == BurnRelease{15} || release == BurnRelease{21} ? BurnRelease{release.minor - 1} : release;
}

std::optional<QuantScheme> QuantScheme::parse(const Node& scheme) {
    if (scheme.find("store") != nullptr)
        return parseModern(scheme);
    if (variantOf(scheme.find("q_type")) == "QInt8")
        return QuantScheme{.spelling = {18}};
    const std::string variant = variantOf(&scheme);
    const Node* payload = payloadOf(&scheme);
    if (payload == nullptr)
        return std::nullopt;
    const bool isAffine = variant.starts_with("PerTensorAffine");
    if (variant == "PerTensorAffineInt8" || variant == "PerTensorSymmetricInt8")
        return parseInlineScale(*payload, isAffine);
    if (variant == "PerTensorAffine" || variant == "PerTensorSymmetric")
        return QuantScheme{.spelling = {16}, .isAffine = isAffine};
    if (variant == "PerTensor" && variantOf(payload->find("0")) == "Symmetric")
        return QuantScheme{.spelling = {17}};
    return std::nullopt;
}

NodePtr QuantScheme::spelledFor(BurnRelease release, float firstScale, int offset) const {
    if (release < firstWithByteTensors || !hasIntegerCodes() || hasGlobalScale)
        return nullptr;
    if (release < BurnRelease{19})
        return spelledBefore19(*this, quantSpellingOf(release), firstScale, offset);
    if (isAffine)
        return nullptr;
    const Child valueField{"value", variantNode(value)};
    const Child store{"store", variantNode("Native")};
    const Child mode{"mode", variantNode("Symmetric")};
    const NodePtr f32 = variantNode("F32");
    if (release <= lastWithRecorders) {
        const NodePtr level = block.empty() ? variantNode("Tensor") : variantNode("Block", blockSizeNode(block));
        return structOf({valueField, {"param", f32}, store, {"level", level}, mode});
    }
    const NodePtr blocks = block.empty() ? noneNode() : structOf({{"size", blockSizeNode(block)}, {"dtype", f32}});
    return structOf({valueField, store, mode, {"tensor", noneNode()}, {"block", blocks}});
}

int QuantScheme::bits() const {
    if (value == "Q8F" || value == "Q8S" || value == "E5M2" || value == "E4M3")
        return 8;
    if (value == "Q4F" || value == "Q4S" || value == "E2M1")
        return 4;
    return value == "Q2F" || value == "Q2S" ? 2 : 0;
}

std::string QuantScheme::description() const {
    return fmt::format("{}-bit {}, one scale per {}{}", bits(), isAffine ? "affine" : "symmetric",
                       block.empty() ? "tensor" : "block of " + formatShape(block),
                       hasGlobalScale ? " and one for the tensor" : "");
}

}  // namespace ember::burn
