#include "core/runtime/engine/strings.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

/// These hand whole values on, each with its own legend.
constexpr std::string_view passingOn = "Identity If Loop Optional OptionalGetElement OptionalHasElement Scan "
                                       "SequenceConstruct SequenceInsert SequenceMap";
constexpr std::string_view takingMaps = "ai.onnx.ml.CastMap ai.onnx.ml.DictVectorizer";
constexpr std::string_view takingStrings =
    "Cast CastLike Compress Concat DepthToSpace Equal Expand Flatten Gather GatherElements GatherND OneHot Pad "
    "RegexFullMatch Reshape ReverseSequence Scatter ScatterElements ScatterND Shape Size Slice SpaceToDepth Split "
    "SplitToSequence Squeeze StringConcat StringNormalizer StringSplit TfIdfVectorizer Tile Transpose Trilu Unique "
    "Unsqueeze Where ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.CategoryMapper ai.onnx.ml.LabelEncoder "
    "ai.onnx.ml.OneHotEncoder com.microsoft.MurmurHash3 com.microsoft.Tokenizer";

Array recoded(const Array& strings, const std::shared_ptr<const Legend>& legend) {
    Array result = strings;
    result.legend = legend;
    const Integers newCodes = codesIn(result, tableOf(strings));
    const auto codes = std::make_shared<Integers>(integersOf(strings));
    for (Index& code : *codes)
        code = newCodes.at(code);
    result.data = reinterpret_cast<std::byte*>(codes->data());
    result.owner = codes;
    return result;
}

/// As onnxruntime writes it.
std::string textOfReal(double value) {
    return std::isnan(value) ? "NaN" : std::isinf(value) ? (value < 0 ? "-INF" : "INF") : fmt::format("{:.8g}", value);
}

}  // namespace

const StringList& tableOf(const Array& strings) {
    static const StringList onlyEmpty(1);
    require(isOfStrings(strings), "it takes strings, and is given numbers");
    return strings.legend ? strings.legend->strings : onlyEmpty;
}

StringList stringsOf(const Array& strings) {
    const StringList& table = tableOf(strings);
    return transformed(integersOf(strings), [&](Index code) { return table.at(code); });
}

Array arrayOfStrings(const Dims& dims, const StringList& strings) {
    Progress unwatched;
    return arrayOf(stringTensor(shapeOf(dims), strings), unwatched);
}

Integers codesIn(const Array& strings, const StringList& texts) {
    const StringList& table = tableOf(strings);
    Index absent = 0;
    return transformed(texts, [&](const std::string& text) -> Index {
        const auto found = std::ranges::lower_bound(table, text);
        return found != table.end() && *found == text ? found - table.begin() : --absent;
    });
}

std::shared_ptr<const Legend> shareLegend(std::span<Array> arrays) {
    const auto isCoded = [](const Array& array) { return isOfStrings(array) && array.legend; };
    const auto first = std::ranges::find_if(arrays, isCoded);
    if (first == arrays.end())
        return nullptr;
    if (std::ranges::none_of(arrays, [&](const Array& each) { return isCoded(each) && each.legend != first->legend; }))
        return first->legend;
    StringList all;
    std::set<const Legend*> seen;
    for (const Array& array : arrays) {
        if (isCoded(array) && seen.insert(array.legend.get()).second)
            all.insert(all.end(), array.legend->strings.begin(), array.legend->strings.end());
    }
    std::shared_ptr<const Legend> legend = legendFor(std::move(all));
    for (Array& array : arrays) {
        if (isCoded(array))
            array = recoded(array, legend);
    }
    return legend;
}

std::shared_ptr<const Legend> admitLegends(const Step& step, std::span<Array> inputs) {
    const std::string_view op = step.kernel->op;
    if (std::ranges::none_of(inputs, [](const Array& input) { return input.legend != nullptr; }) ||
        isInWordList(op, passingOn) || isInWordList(op, takingMaps))
        return nullptr;
    require(std::ranges::none_of(inputs, [](const Array& input) { return input.legend && input.legend->keys; }),
            "it takes tensors, and is given a map");
    require(isInWordList(op, takingStrings) && Attributes(*step.node).text("reduction", "none") == "none",
            "it takes numbers, and is given strings");
    return shareLegend(inputs);
}

Array numbersAsStrings(const Array& numbers) {
    if (numbers.isFloat())
        return arrayOfStrings(numbers.dims, transformed(realsOf(numbers), textOfReal));
    return arrayOfStrings(numbers.dims, transformed(integersOf(numbers), [&](Index value) {
                              return numbers.dtype == DType::U64 ? std::to_string(static_cast<std::uint64_t>(value))
                                                                 : std::to_string(value);
                          }));
}

Array stringsAsNumbers(Workspace& workspace, const Array& strings, DType dtype) {
    Array result = workspace.make(dtype, strings.dims);
    Index position = 0;
    for (const std::string& text : stringsOf(strings)) {
        std::string_view word = trimmed(text);
        word.remove_prefix(word.starts_with('+') ? 1 : 0);
        std::optional<Index> whole =
            dtype == DType::U64 ? std::optional<Index>(parseNumber<std::uint64_t>(word)) : parseNumber<Index>(word);
        std::optional<double> real = parseNumber<double>(word);
        if (whole && !result.isFloat())
            storeIntegers(result, position++, {&*whole, 1});
        else if (real)
            storeReals(result, position++, {&*real, 1});
        else
            fail(ErrorCode::InvalidArgument, fmt::format("the string '{}' is no number", shortened(text)));
    }
    return result;
}

void castStrings(Call& call) {
    const Array& source = call.input(0);
    if (isOfStrings(call.expected()))
        return call.give(isOfStrings(source) ? source : numbersAsStrings(source));
    require(!call.expected().isPacked(), "strings cannot be cast to a type of less than a byte");
    call.give(stringsAsNumbers(call, source, call.expected().dtype));
}

}  // namespace ember::runtime
