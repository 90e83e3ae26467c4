#pragma once

#include "core/api/running/text_inputs.h"
#include "core/graph/value_info.h"
#include "core/media/images.h"
#include "core/runtime/session.h"

namespace ember::api {

// Ways to make the tensor for one of `Graph::requiredInputs()`. Session::checkInputs judges the outcome.

/// A picture, or a file of tensors: .npy, ONNX .pb, or any model file that holds either one
/// tensor or one of the input's name. The content decides. A tensor is never converted.
Tensor inputFromFile(const std::filesystem::path& file, const Value& input, const media::ImageOptions& options,
                     Progress& progress);

/// Numbers, or true and false, apart by commas or spaces. Nested brackets give the shape: "[[1, 2], [3, 4]]". A flat
/// list is laid into the input's shape, whose last open axis takes what is left; a single value fills it.
Tensor inputFromText(std::string_view text, const Value& input, const SymbolSizes& sizes = {});

/// Standard normal floats, or else integers below `bound`. Zeros and ones suit any ids. The values depend only on the
/// seed, the input's name and the shape.
Tensor randomInput(const Value& input, std::uint64_t seed, const SymbolSizes& sizes = {}, std::uint64_t bound = 2);
/// For the ids of tokens, the rows of the table that they index, where the graph shows it; else 2.
std::uint64_t randomBoundOf(const Value& input, const Graph& graph);

/// What is given for an input: a tensor, text for `inputFromText`, or nothing for random values.
struct InputSource {
    Value input;
    std::variant<std::monostate, Tensor, std::string> content;
    std::uint64_t bound = 2;  ///< For `randomInput`.
};
/// An axis that several inputs share takes its size from `sizes`, or else from those that have data, in any order.
/// Random values have the `usual` size on an axis that nothing else settles.
runtime::Inputs inputsFrom(std::vector<InputSource> sources, const SymbolSizes& sizes, std::uint64_t seed,
                           const SymbolSizes& usual = {});

/// An input of a request. A path goes to `inputFromFile`, and a string to `inputFromText`.
struct GivenInput {
    /// May be empty where the graph needs one input, or where the path or string starts with "NAME=".
    std::string name;
    std::variant<Tensor, std::filesystem::path, std::string> content;
};

struct InputRequest {
    std::vector<GivenInput> given;
    bool restIsRandom = false;
    SymbolSizes sizes;
    std::uint64_t seed = 0;
    media::ImageOptions image;
    std::vector<TextInput> texts;  ///< A batch for the model's tokenizer.
};
/// Reads the files. Sound follows the model's preprocessor, and so do pictures unless the request names another.
/// `graph` is the model's, or one that was made of it. The request's texts are left to `inputsFor`.
std::vector<InputSource> sourcesFor(const InputRequest& request, const Graph& graph, const Model& model,
                                    Progress& progress);
/// The tensors of those and of the texts, and the inputs that they imply. `texts` receives the tokens.
runtime::Inputs inputsFor(const InputRequest& request, const Graph& graph, const Model& model, Progress& progress,
                          EncodedTexts* texts = nullptr);

/// The shapes of the given inputs, by name, as far as they can be told without a graph. An input whose shape depends on
/// the graph, as a picture's does, has an empty one.
std::map<std::string, Shape> shapesOf(const InputRequest& request, Progress& progress);

/// Fails for a symbol that the graph's inputs do not have. `graph` may be null.
void checkSymbols(const SymbolSizes& sizes, const Graph* graph);

/// The declared shape, with `sizes` for its symbols and 1 for the other open axes.
Shape concreteShapeOf(const Value& input, const SymbolSizes& sizes = {});

}  // namespace ember::api
