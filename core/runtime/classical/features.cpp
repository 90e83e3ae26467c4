#include "core/runtime/classical/classical.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace ember::runtime {
namespace {

/// One for each feature, or one for all.
Array perFeature(Call& call, const std::string& name) {
    const std::vector<double> numbers = numbersOf(call, name);
    require(numbers.size() == 1 || (!call.dims(0).empty() && std::ssize(numbers) == call.dims(0).back()),
            fmt::format("'{}' must have one number, or one for each feature", name));
    return call.fromReals(numbers, {std::ssize(numbers)}, DType::F32);
}

void scale(Call& call) {
    const Array source = call.as(0, call.dtype() == DType::F64 ? DType::F64 : DType::F32);
    const Array centred = combined(call, Binary::Subtract, source, perFeature(call, "offset"));
    call.give(combined(call, Binary::Multiply, centred, perFeature(call, "scale")));
}

void normalise(Call& call) {
    const std::string norm = call.attributes().choice("norm", {"MAX", "L1", "L2"});
    const Array samples = samplesOf(call);
    call.give(combined(call, Binary::Divide, samples, reducedRows(call, samples, [&](std::span<double> row) {
                           const double size =
                               norm == "MAX"  ? std::ranges::max(row)
                               : norm == "L2" ? std::sqrt(sumOfSquares(row))
                                              : std::accumulate(row.begin(), row.end(), 0.0,
                                                                [](double sum, double x) { return sum + std::abs(x); });
                           return size == 0 ? 1 : size;
                       })));
}

void binarise(Call& call) {
    const double threshold = call.attributes().real("threshold", 0);
    call.give(call.mapped(call.input(0), call.dtype(), [&](double x) {
        require(!std::isnan(x), "its input has NaN");
        return x > threshold ? 1 : 0;
    }));
}

/// Integers that are equal where the elements are. NaN equals itself.
Integers identitiesOf(const Array& numbers) {
    if (!numbers.isFloat())
        return integersOf(numbers);
    return transformed(realsOf(numbers), [](double x) {
        return std::bit_cast<Index>(std::isnan(x) ? static_cast<double>(NAN) : x == 0 ? 0.0 : x);
    });
}

/// For each element of `sought`, the last place of it among `keys`, or else -1.
Integers placesAmong(Call& call, const Array& keys, const Array& sought) {
    require(isOfStrings(keys) == isOfStrings(sought),
            isOfStrings(keys) ? "it takes strings, and is given numbers" : "it takes numbers, and is given strings");
    const Integers known = isOfStrings(keys) ? codesIn(sought, stringsOf(keys)) : identitiesOf(keys);
    std::unordered_map<Index, Index> places;
    for (Index place = 0; place < std::ssize(known); ++place)
        places[known[place]] = place;
    return transformed(identitiesOf(call.converted(sought, keys.dtype)), [&](Index identity) {
        const auto found = places.find(identity);
        return found != places.end() ? found->second : -1;
    });
}

Array integersIn(Call& call, std::string_view name) {
    const Integers numbers = call.attributes().integers(name);
    return call.fromIntegers(numbers, {std::ssize(numbers)});
}

void impute(Call& call) {
    const Array& source = call.input(0);
    const Array sought = source.isFloat()
                             ? call.scalar(call.attributes().real("replaced_value_float", 0), source.dtype)
                             : call.fromIntegers(Integers{call.attributes().integer("replaced_value_int64", 0)}, {});
    const Array values = call.converted(source.isFloat() ? perFeature(call, "imputed_value_floats")
                                                         : integersIn(call, "imputed_value_int64s"),
                                        source.dtype);
    require(values.count() == 1 || (source.rank() > 0 && values.count() == source.dims.back()),
            "it must impute one value, or one for each feature");
    const Array result = call.copied(source);
    const Integers places = placesAmong(call, sought, source);
    for (Index position = 0; position < std::ssize(places); ++position) {
        if (places[position] == 0)
            std::copy_n(values.addressOf(position % values.count()), values.elementSize(), result.addressOf(position));
    }
    call.give(result);
}

void encodeOneHot(Call& call) {
    const Array categories = labelsOf(call, "cats_strings", "cats_int64s");
    const Integers places = placesAmong(call, categories, call.input(0));
    const Array result = call.zeros(DType::F32, call.outputDims());
    for (Index position = 0; position < std::ssize(places); ++position) {
        if (places[position] >= 0)
            result.floats()[position * categories.count() + places[position]] = 1;
        else if (!call.attributes().flag("zeros", true))
            fail(
                ErrorCode::InvalidArgument,
                fmt::format("'{}' is none of its categories", shortened(tensorOf(call.input(0)).elementText(position))),
                "It knows " + listSome(textsOf(tensorOf(categories)), 10) + ".");
    }
    call.give(result);
}

/// What a key that is not in the table gives.
Array fallbackOf(Call& call, const Array& values) {
    const Attributes attributes = call.attributes();
    if (const Tensor* tensor = attributes.tensor("default_tensor"))
        return arrayOf(*tensor, call.progress()).withDims({1});
    if (isOfStrings(values))
        return arrayOfStrings({1}, {attributes.text("default_string", "_Unused")});
    return call.converted(values.isFloat() ? call.scalar(attributes.real("default_float", -0.0F)).withDims({1})
                                           : call.fromIntegers(Integers{attributes.integer("default_int64", -1)}, {1}),
                          values.dtype);
}

void lookUp(Call& call, const Array& keys, const Array& values) {
    require(keys.count() == values.count(), "it must have as many values as keys");
    Integers places = placesAmong(call, keys, call.input(0));
    std::ranges::replace(places, -1, values.count());
    call.give(
        call.taken(call.concatenated({values.withDims({values.count()}), fallbackOf(call, values)}, 0), 0, places));
}

void lookUpEitherWay(Call& call, std::string_view name, const Integers& numbers) {
    const StringList texts = call.attributes().texts(name);
    const Array strings = arrayOfStrings({std::ssize(texts)}, texts);
    const Array integers = call.fromIntegers(numbers, {std::ssize(numbers)});
    if (isOfStrings(call.stored(0)))
        lookUp(call, strings, integers);
    else
        lookUp(call, integers, strings);
}

void mapCategories(Call& call) {
    lookUpEitherWay(call, "cats_strings", call.attributes().integers("cats_int64s"));
}

void encodeLabels(Call& call) {
    const Attributes attributes = call.attributes();
    if (attributes.has("classes_strings")) {
        Integers places(attributes.texts("classes_strings").size());
        std::iota(places.begin(), places.end(), 0);
        return lookUpEitherWay(call, "classes_strings", places);
    }
    const auto sideOf = [&](const std::string& side) {
        if (const Tensor* tensor = attributes.tensor(side + "_tensor"))
            return arrayOf(*tensor, call.progress());
        if (attributes.has(side + "_strings") || attributes.has(side + "_int64s"))
            return labelsOf(call, side + "_strings", side + "_int64s");
        const std::vector<double> floats = numbersOf(call, side + "_floats");
        return call.fromReals(floats, {std::ssize(floats)}, DType::F32);
    };
    lookUp(call, sideOf("keys"), sideOf("values"));
}

void extractFeatures(Call& call) {
    const Integers columns = transformed(call.integers(1), [&](Index column) {
        require(column >= 0, "an index is negative");
        return resolveIndex(column, call.dims(0).back());
    });
    call.give(call.taken(call.input(0), call.dims(0).size() - 1, columns));
}

void joinFeatures(Call& call) {
    const Integers widths = call.attributes().integers("inputdimensions");
    const Index rows = call.outputDims()[0];
    std::vector<Array> parts;
    for (std::size_t input = 0; input < widths.size(); ++input) {
        const Array part = call.as(input, DType::F32).withDims({rows, call.stored(input).count() / rows});
        Integers columns(widths[input], -1);
        std::iota(columns.begin(), columns.begin() + std::min(widths[input], part.dims[1]), 0);
        parts.push_back(call.taken(part, 1, columns));
    }
    call.give(call.concatenated(parts, 1));
}

struct Entries {
    Array keys;
    Array values;
};

Entries entriesOf(Call& call) {
    const Tensor map = tensorOf(call.input(0));
    require(keysOf(map) != nullptr && map.rank() == 1, "its input must be a map");
    return {arrayOf(*keysOf(map), call.progress()), arrayOf(valuesOfMaps(map), call.progress())};
}

void vectoriseMap(Call& call) {
    const auto [keys, values] = entriesOf(call);
    const Array vocabulary = labelsOf(call, "string_vocabulary", "int64_vocabulary");
    call.give(call.taken(values, 0, placesAmong(call, keys, vocabulary)).withDims({1, vocabulary.count()}));
}

void castMap(Call& call) {
    auto [keys, values] = entriesOf(call);
    const std::string to = call.attributes().choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
    const DType dtype = to == "TO_FLOAT" ? DType::F32 : DType::I64;
    if (to != "TO_STRING")
        values = isOfStrings(values) ? stringsAsNumbers(call, values, dtype) : call.converted(values, dtype);
    else if (!isOfStrings(values))
        values =
            arrayOfStrings(values.dims, transformed(realsOf(values), [](double x) { return fmt::format("{:f}", x); }));
    const bool isDense = call.attributes().choice("map_form", {"DENSE", "SPARSE"}) == "DENSE";
    const Array wanted = call.make(DType::I64, {isDense ? keys.count() : call.attributes().integer("max_map", 1)});
    const std::span<Index> order(wanted.integers(), wanted.count());
    std::iota(order.begin(), order.end(), 0);
    if (isDense) {
        loadIntegers(keys, 0, order);
        std::ranges::sort(order);
    }
    Integers places = placesAmong(call, keys, wanted);
    if (to == "TO_STRING") {
        std::ranges::replace(places, -1, values.count());
        values = call.concatenated({values, arrayOfStrings({1}, {"0.f"})}, 0);
    }
    call.give(call.taken(values, 0, places).withDims({1, wanted.count()}));
}

void zipMap(Call& call) {
    const Tensor scores = tensorOf(call.converted(samplesOf(call), DType::F32));
    const Tensor labels = tensorOf(labelsOf(call, "classlabels_strings", "classlabels_int64s"));
    call.give(arrayOf(mapTensor(scores, labels), call.progress()));
}

}  // namespace

Kernels featureKernels() {
    return {{"ai.onnx.ml.ArrayFeatureExtractor", extractFeatures},
            {"ai.onnx.ml.Binarizer", binarise},
            {"ai.onnx.ml.CastMap", castMap, Trait::SizesItself},
            {"ai.onnx.ml.CategoryMapper", mapCategories},
            {"ai.onnx.ml.DictVectorizer", vectoriseMap, Trait::SizesItself},
            {"ai.onnx.ml.FeatureVectorizer", joinFeatures},
            {"ai.onnx.ml.Imputer", impute},
            {"ai.onnx.ml.LabelEncoder", encodeLabels},
            {"ai.onnx.ml.Normalizer", normalise},
            {"ai.onnx.ml.OneHotEncoder", encodeOneHot},
            {"ai.onnx.ml.Scaler", scale},
            {"ai.onnx.ml.ZipMap", zipMap, Trait::SizesItself}};
}

}  // namespace ember::runtime
