// Edits that mix this model's values with those of other checkpoints.
#include "core/base/text.h"
#include "core/edit/computed.h"
#include "core/edit/families.h"
#include "core/edit/scope.h"
#include "core/model/param_map.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {
namespace {

using Type = Parameter::Type;

/// `weights` has one for this model and then one for each file.
void blend(Draft& draft, const Arguments& arguments, const Texts& files, const std::vector<double>& weights) {
    std::vector<ParamMap> others;
    others.reserve(files.size());
    for (const std::string& file : files) {
        const Snapshot other = inLayoutOf(draft, openOther(draft, arguments, file, others.size()));
        others.emplace_back(*other);
    }
    const bool staysInRange = std::ranges::all_of(weights, [](double weight) { return weight >= 0; });
    const Scope scope(arguments, Scope::Default::Everything);
    std::map<std::pair<std::vector<const ElementSource*>, Shape>, Tensor> sums;  // what is tied in all stays tied
    changeTensors(
        draft, scope, {Kind::Float, {TensorRole::Weight, TensorRole::Statistic}, true},
        [&](const std::string& path, const Tensor& tensor) {
            std::vector<Tensor> terms{tensor};
            bool mayOverflow = !staysInRange;
            for (std::size_t index = 0; index < files.size(); ++index) {
                const ParamEntry* other = others[index].find(path);
                if (other == nullptr || other->tensor().shape() != tensor.shape())
                    refuse(fmt::format("the shape is {}, and {} has {}", formatShape(tensor.shape()), files[index],
                                       other != nullptr ? formatShape(other->tensor().shape()) : "no such tensor"),
                           "Choose checkpoints of one model, or only a part that they share.");
                terms.push_back(other->tensor());
                mayOverflow = mayOverflow || !holdsExactly(tensor.dtype(), other->tensor().dtype());
            }
            const auto make = [&](Witness witness) { return weightedSum(terms, weights, std::move(witness)); };
            decltype(sums)::key_type key{{}, tensor.shape()};
            for (const Tensor& term : terms)
                key.first.push_back(term.source().get());
            if (!sums.contains(key))
                sums.emplace(key, mayOverflow ? watched(draft, path, make) : make(nullptr));
            return sums.at(key);
        });
    const ParamMap own(draft.model);
    for (std::size_t index = 0; index < files.size(); ++index) {
        Texts unused;
        for (const ParamEntry& entry : others[index].entries()) {
            if (scope.has(entry.path) && own.find(entry.path) == nullptr)
                unused.push_back(entry.path);
        }
        if (!unused.empty())
            draft.warn(fmt::format("Only {} has these, so they are left out: {}.", files[index], listSome(unused)));
    }
}

void average(Draft& draft, const Arguments& arguments) {
    const Texts& files = arguments.texts("files");
    if (files.empty())
        refuse("there is no file to average with");
    blend(draft, arguments, files, std::vector(files.size() + 1, 1 / static_cast<double>(files.size() + 1)));
}

void interpolate(Draft& draft, const Arguments& arguments) {
    blend(draft, arguments, {arguments.text("file")}, {1 - arguments.number("amount"), arguments.number("amount")});
}

}  // namespace

std::vector<EditKind> blendEdits() {
    return {
        {"average", "Average with Checkpoints", "Takes the mean of this model's floats and those of other checkpoints.",
         Scope::parametersWith({{"files", "Files", Type::Files}, unsavedParameter()}), average,
         [](const Arguments& given) { return "Average with " + counted(given.texts("files").size(), "file"); }},
        {"interpolate", "Interpolate with a Checkpoint",
         "Moves this model's floats towards those of another checkpoint.",
         Scope::parametersWith(
             {{"file", "File", Type::File},
              {"amount", "Amount", Type::Number, 0.5, false, {}, "0 keeps this model, and 1 gives the other."},
              unsavedParameter()}),
         interpolate,
         [](const Arguments& given) {
             return fmt::format("Move {} towards {}", given.number("amount"), fileNameIn(given, "file"));
         }},
    };
}

}  // namespace ember
