// How a header spells the tensors' types and layout.

#include "core/base/text.h"
#include "core/formats/safetensors/source.h"
#include "core/model/flat_models.h"
#include "core/model/layout.h"
#include "core/model/tree.h"
#include "core/tensor/stored_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ember::safetensors {
namespace {

/// Hugging Face's loaders refuse a `format` that is not a framework they know, so Burn's layout has a key of ours.
/// The second serves where the first is taken for something else.
constexpr std::array layoutKeys{"layout", "emberscope.layout"};

std::optional<Layout> layoutIn(const Child& entry) {
    const std::string* text = std::ranges::count(layoutKeys, entry.name) > 0 ? textOf(entry.node.get()) : nullptr;
    return text != nullptr ? layoutNamed(*text) : std::nullopt;
}

bool hasOnlyStoredTensors(const Model& model, const Source& source) {
    return std::ranges::equal(tensorsOf(model.tree), tensorsOf(source.tree), [](const Child& now, const Child& old) {
        return now.name == old.name && identityOf(*now.node->tensor) == identityOf(*old.node->tensor);
    });
}

/// Whether the tensors keep the file's layout, so that its metadata can stay. A guessed layout may have been
/// corrected since, without a tensor being moved.
bool keepsItsLayout(const Model& model) {
    const Source* source = sourceOf(model);
    return source != nullptr &&
           (model.layout == source->layout || (!source->statesLayout && hasOnlyStoredTensors(model, *source)));
}

void recordLayout(const Model& model, Children& metadata, Diagnostics& losses) {
    const auto drop = [&metadata](auto keys) {
        return std::erase_if(metadata, [&](const Child& entry) { return std::ranges::count(keys, entry.name) > 0; });
    };
    const bool statesTorch = !model.layoutGuessed && model.layout == Layout::PyTorch;
    const std::string* format = textOf(findChild(model.metadata, "format"));
    if (model.origin.format.isRecord) {
        if (drop(std::array{"float", "int", "format", "version", "settings"}) > 0)
            losses.push_back(noteThat("The metadata that describes Burn's recorder is dropped."));
    } else if (model.origin.format.id != "safetensors" || statesTorch || hasText(metadata, "format", "pt")) {
        if (drop(std::array{"format"}) > 0 && format != nullptr && *format != "pt")
            losses.push_back(
                noteThat(fmt::format("The metadata 'format = {}' is dropped, as loaders would refuse it.", *format)));
    }
    std::erase_if(metadata, [](const Child& entry) { return layoutIn(entry).has_value(); });
    if (statesTorch)
        metadata.insert(metadata.begin(), {"format", scalarNode(std::string("pt"))});
    else if (!model.layoutGuessed)
        metadata.insert(metadata.begin(), {layoutKeys[findChild(metadata, layoutKeys[0]) != nullptr ? 1 : 0],
                                           scalarNode(std::string("burn"))});
}

/// "BF16", "F8_E4M3"
std::string spellingOf(DType dtype) {
    std::string name = toUpperAscii(nameOf(dtype));
    return name.starts_with("F8") ? name.insert(2, "_") : name;
}

}  // namespace

void readLayout(Model& model) {
    guessModelLayout(model);
    // burn-store signs its files whether or not an adapter has given them PyTorch's layout.
    if (hasText(model.metadata, "producer", "burn"))
        model.layout = evidentLayout(model).value_or(Layout::Burn);
    std::optional<Layout> stated;
    for (const Child& entry : model.metadata)
        stated = stated ? stated : layoutIn(entry);
    if (!stated && hasText(model.metadata, "format", "pt"))
        stated = Layout::PyTorch;
    model.layout = stated.value_or(model.layout);
    model.layoutGuessed = !stated;
}

Children metadataFor(const Model& model, Diagnostics& losses) {
    Children metadata = model.metadata;
    if (!keepsItsLayout(model))
        recordLayout(model, metadata, losses);
    return metadata;
}

Tensor tensorOfType(const std::string& type, Shape shape, const Bytes& bytes) {
    std::string name = toLowerAscii(type);
    std::erase(name, '_');
    if (const std::optional<DType> dtype = dtypeNamed(name); dtype && spellingOf(*dtype) == type)
        return {*dtype, std::move(shape), bytes};
    if (type == "F4")
        return packedTensor(Packed::F4E2M1, std::move(shape), bytes);
    return undecodedTensor(toLowerAscii(type), "values of this type are not available", std::move(shape), bytes);
}

bool staysEncoded(const Tensor& tensor) {
    return tensor.encoding() && (!tensor.hasValues() || tensor.typeName() == "f4e2m1");
}

std::string typeOf(const Tensor& tensor) {
    if (!staysEncoded(tensor))
        return spellingOf(tensor.dtype());
    return tensor.hasValues() ? "F4" : toUpperAscii(tensor.typeName());
}

}  // namespace ember::safetensors
