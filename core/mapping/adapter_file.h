#pragma once

#include "core/model/model.h"

#include <map>

// What a PEFT adapter holds, apart from any base.
namespace ember {

inline constexpr std::string_view adapterConfigName = "adapter_config.json";

/// A number that patterns may set for some modules, as rank_pattern and alpha_pattern do.
struct ModuleSetting {
    double usual = 8;
    std::vector<std::pair<std::function<bool(const std::string&)>, double>> patterns;

    double of(const std::string& module) const;
};

struct AdapterConfig {
    std::string base;
    std::string task;
    ModuleSetting rank;
    ModuleSetting alpha;
    bool usesRsLora = false;
    bool usesDora = false;
    bool hasLoraBias = false;
    bool isFanInFanOut = false;
    bool keepsTies = false;
    bool skipsModules = false;  ///< It has only some layers, or excludes modules.
    /// Nothing where a pattern chooses them.
    std::optional<std::vector<std::string>> targetModules;
    std::vector<std::string> targetParameters;
    std::vector<std::string> savedModules;
    NodePtr tokens;  ///< trainable_token_indices; may be null.

    double scaleOf(const std::string& module) const;
};

/// Fails with Unsupported, naming any setting that changes the result and is not implemented.
AdapterConfig parseAdapterConfig(std::string_view text);

/// The factors of one change, which is `up` times `down`.
struct LoraModule {
    std::string name;
    Tensor down;   ///< lora_A, as a matrix.
    Tensor up;     ///< lora_B, as a matrix.
    Shape kernel;  ///< Of a convolution: the axes after its outputs.
    bool isEmbedding = false;
    std::optional<Tensor> bias;
    std::optional<Tensor> magnitude;
};

struct Adapter {
    AdapterConfig config;
    std::string architecture;  ///< Of an adapter in GGUF, which has llama.cpp's names and layout. Else empty.
    std::vector<LoraModule> modules;
    std::map<std::string, Tensor> whole;      ///< Tensors that take the place of the base's, by its names.
    std::map<std::string, Tensor> tokenRows;  ///< New rows of embeddings, by module.
};

/// Accounts for every tensor, or fails.
Adapter readAdapter(const Model& model);

struct AdapterSummary {
    std::string method;  ///< "LoRA", "DoRA", "rsLoRA"
    std::string base;
    double rank = 0;
    double alpha = 0;
    bool variesByModule = false;
    std::vector<std::string> targets;  ///< The last names of the modules.
    std::uint64_t matrices = 0;
    std::uint64_t changedWeights = 0;
    /// Frobenius's, of all low-rank changes. Nothing where it depends on the base.
    std::optional<double> deltaNorm;
    std::vector<std::string> savedWhole;
};
AdapterSummary summaryOf(const Adapter& adapter, Progress& progress);

/// Whether `name` is `ending`, or ends in it after a dot.
bool endsInSteps(std::string_view name, std::string_view ending);

}  // namespace ember
