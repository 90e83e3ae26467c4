#include "core/api/samples.h"

#include "core/api/running/inputs.h"
#include "core/api/running/text_inputs.h"
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/graph/guards.h"

#include <algorithm>

namespace ember::api {
namespace {

constexpr std::uint64_t smallAxis = 8;
/// With several open axes, a larger guess would take minutes and gigabytes.
constexpr Limit guessedElements{"elements in a made-up input", 4 << 20};

struct Guess {
    std::uint64_t batch = 1;
    std::uint64_t otherAxes = 1;
    bool integersAreOne = false;
    bool hasTexts = false;
};

runtime::Inputs guessedInputs(const Model& model, const Graph& graph, runtime::Inputs inputs, SymbolSizes sizes,
                              const Guess& guess) {
    std::vector<Value> wanted = graph.requiredInputs();
    for (const Value& input : wanted) {
        const auto given = inputs.find(input.name);
        for (std::size_t axis = 0; given != inputs.end() && input.type.shape &&
                                   axis < std::min(given->second.rank(), input.type.shape->size());
             ++axis)
            sizes.emplace((*input.type.shape)[axis].symbol, given->second.shape()[axis]);
    }
    const SymbolSizes settled = sizes;
    for (const char* side : {"height", "width"}) {
        if (const auto usual = graph.usualSizes.find(side); usual != graph.usualSizes.end())
            sizes.insert(*usual);
    }
    std::erase_if(wanted, [&](const Value& input) {
        return inputs.contains(input.name) || isImplied(input, model) || !input.type.shape;
    });
    for (Value& input : wanted) {
        for (Dimension& axis : *input.type.shape) {
            const std::uint64_t size = &axis == input.type.shape->data() ? guess.batch : guess.otherAxes;
            if (!axis.size && axis.symbol.empty())
                axis.size = size;
            else if (!axis.size)
                sizes.emplace(axis.symbol, size);
        }
    }
    sizes = sizesThatFit(graph, std::move(sizes), settled);
    for (Value& input : wanted) {
        for (Dimension& axis : *input.type.shape)
            axis.size = axis.size ? axis.size : sizes.at(axis.symbol);
        const std::optional<DType> dtype = dtypeOf(input.type.element);
        const bool isOne = guess.integersAreOne && dtype && kindOf(*dtype) == Kind::Int;
        if (guess.otherAxes > smallAxis)
            guessedElements.check(elementCount(concreteShapeOf(input)));
        inputs.emplace(input.name, isOne ? inputFromText("1", input) : randomInput(input, 0));
    }
    return withImpliedInputs(std::move(inputs), model);
}

}  // namespace

Sample sampleOf(const Model& model, runtime::Session& session, const runtime::Inputs& given, const SymbolSizes& sizes,
                Progress& progress) {
    // Few graphs say which sizes it can take, so larger ones are tried until one runs.
    std::vector<Guess> guesses{{2, smallAxis}, {1, smallAxis, true}, {1, 32}, {1, 224}, {1, 1024}, {1, 1, true}};
    if (given.empty() && sizes.empty() && textInputOf(model) != nullptr)
        guesses.insert(guesses.begin(), {2, smallAxis, false, true});
    std::optional<Error> firstError;
    for (const Guess& guess : guesses) {
        Result<Sample> sample = attempt([&] {
            // They differ in length, so that padding and its mask are tested too.
            runtime::Inputs inputs =
                guess.hasTexts ? encodeTexts({{"An ember glows in the dark."}, {"So it does."}}, model, progress).inputs
                               : given;
            inputs = guessedInputs(model, session.graph(), std::move(inputs), sizes, guess);
            return Sample{inputs, session.run(inputs, progress)};
        });
        if (sample)
            return std::move(*sample);
        progress.checkCancelled();
        if (!firstError && !guess.hasTexts)
            firstError = sample.error();
    }
    fail(*firstError);
}

}  // namespace ember::api
