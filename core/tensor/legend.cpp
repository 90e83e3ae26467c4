#include "core/tensor/legend.h"

#include "core/base/error.h"
#include "core/base/transformed.h"

#include <algorithm>

namespace ember {
namespace {

std::shared_ptr<const Legend> legendOfSorted(StringList strings) {
    auto legend = std::make_shared<Legend>();
    legend->name = "string";
    legend->description = "each string is shown by its place in alphabetical order";
    legend->strings = std::move(strings);
    return legend;
}

}  // namespace

std::shared_ptr<const Legend> legendOf(const Tensor& tensor) {
    return std::dynamic_pointer_cast<const Legend>(tensor.encoding());
}

Tensor withLegend(const Tensor& tensor, std::shared_ptr<const Legend> legend) {
    return {tensor.dtype(), tensor.shape(), tensor.source(), std::move(legend)};
}

std::shared_ptr<const Legend> legendFor(StringList strings) {
    strings.emplace_back();
    std::ranges::sort(strings);
    strings.erase(std::ranges::unique(strings).begin(), strings.end());
    return legendOfSorted(std::move(strings));
}

Tensor stringTensor(Shape shape, const StringList& strings) {
    const std::shared_ptr<const Legend> legend = legendFor(strings);
    const std::vector<std::int64_t> codes = transformed(strings, [&](const std::string& text) -> std::int64_t {
        return std::ranges::lower_bound(legend->strings, text) - legend->strings.begin();
    });
    return withLegend(Tensor(DType::I64, std::move(shape), Bytes::copyOf(std::as_bytes(std::span(codes)))), legend);
}

Tensor storedStringTensor(Shape shape, Bytes stored, std::function<StringList()> read) {
    auto encoding = std::make_shared<StoredStrings>();
    encoding->name = "string";
    encoding->description = "values of this type are not available";
    encoding->stored = std::move(stored);
    encoding->read = std::move(read);
    return {DType::F32, std::move(shape), nullptr, std::move(encoding)};
}

Tensor withStringsRead(const Tensor& tensor) {
    const auto* stored = dynamic_cast<const StoredStrings*>(tensor.encoding().get());
    if (stored == nullptr || !stored->read)
        return tensor;
    const StringList strings = stored->read();
    stored->stored.verifyUnchanged();
    if (strings.size() != tensor.elementCount())
        failDamaged("the strings of a tensor do not fill its shape " + formatShape(tensor.shape()));
    return stringTensor(tensor.shape(), strings);
}

bool holdsStrings(const Tensor& tensor) {
    const std::shared_ptr<const Legend> legend = legendOf(tensor);
    return legend && !legend->strings.empty();
}

StringList textsOf(const Tensor& tensor) {
    StringList texts(tensor.elementCount());
    for (std::uint64_t position = 0; position < texts.size(); ++position)
        texts[position] = tensor.elementText(position);
    return texts;
}

Tensor mapTensor(const Tensor& values, Tensor keys) {
    if (values.rank() == 0 || values.shape().back() != keys.elementCount())
        fail(ErrorCode::InvalidArgument, "a map must have as many values as keys");
    auto legend = std::make_shared<Legend>();
    legend->name = values.rank() == 1 ? "map" : "maps";
    legend->description = "there is a column for each key";
    legend->keys = std::move(keys);
    if (holdsStrings(values))
        legend->strings = legendOf(values)->strings;
    return withLegend(values, std::move(legend));
}

const Tensor* keysOf(const Tensor& tensor) {
    const std::shared_ptr<const Legend> legend = legendOf(tensor);
    return legend && legend->keys ? &*legend->keys : nullptr;
}

Tensor valuesOfMaps(const Tensor& maps) {
    return withLegend(maps, holdsStrings(maps) ? legendOfSorted(legendOf(maps)->strings) : nullptr);
}

}  // namespace ember
