#pragma once

#include "core/base/error.h"
#include "core/frontends/forward_pass.h"
#include "core/mapping/adapter_file.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

/// An estimate, without the program itself and the values of one step.
struct RunMemory {
    std::uint64_t weights = 0;
    std::uint64_t cache = 0;  ///< Of keys and values, for `tokens` tokens; zero for a model that writes no text.
    std::uint64_t tokens = 0;
    std::uint64_t wholeCache = 0;  ///< For the whole context.
};

/// What a Hugging Face folder, an adapter or a GGUF says of itself. Whatever it does not say is empty.
struct Description {
    std::string name;
    std::string modelType;         ///< "llama"
    std::string className;         ///< "LlamaForCausalLM"
    std::string sketch;            ///< The name of the architecture, or the path of the user's own sketch.
    std::optional<Error> refusal;  ///< Why it has no graph.
    Diagnostics notes;
    bool generates = false;

    std::optional<std::uint64_t> layers;
    std::optional<std::uint64_t> encoderLayers;  ///< Where `layers` are a decoder's.
    std::optional<std::uint64_t> width;
    std::optional<std::uint64_t> heads;
    std::optional<std::uint64_t> kvHeads;
    std::optional<std::uint64_t> experts;
    std::optional<std::uint64_t> activeExperts;
    std::optional<std::uint64_t> context;
    std::optional<std::uint64_t> vocabulary;
    std::string quantisation;  ///< "Q4_K_M"; empty for plain floats.
    double bitsPerWeight = 0;
    std::string licence;
    std::string baseModel;
    std::string about;  ///< The first paragraph of its card, as Markdown.
    bool hasCard = false;
    std::optional<RunMemory> memory;
    std::optional<AdapterSummary> adapter;

    /// As names and values to show.
    std::vector<std::pair<std::string, std::string>> rows() const;
};

/// Nothing for any other model. Without `pass`, it takes the sketch beside the model, or else its architecture.
std::optional<Description> describe(const Model& model, Progress& progress, const ForwardPass* pass = nullptr);
/// Fills in only the name and what the card says.
void readCard(Description& description, const Model& model);
nlohmann::ordered_json toJson(const Description& description, OptionNames names);

}  // namespace ember::api
