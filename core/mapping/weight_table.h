#pragma once

#include "core/model/model.h"

#include <map>

namespace ember {

/// A model's tensors by name while some of them get new values, and the model that comes of that.
class WeightTable {
public:
    /// A GGUF's tensors may be taken as transformers has them, or as they are stored.
    enum class Names { Transformers, Stored };

    /// Fails for quantised weights whose values are not known, and for a GGUF that has no view.
    explicit WeightTable(const Model& model, Names names = Names::Transformers);

    const Model& model() const { return m_model; }
    bool isGguf() const;
    /// Of the file or folder, for messages.
    std::string title() const;
    /// As HubView has them; empty for a model without a config.
    const Node& config() const { return *m_config; }
    const std::string& modelType() const { return m_modelType; }
    std::string className() const;

    /// As they were at the start.
    const Children& entries() const { return m_entries; }
    /// This model's name for a tensor that another file spells with other wrappers, such as "bert.". Empty for none.
    std::string ownName(const std::string& name) const;
    /// Its present values.
    const Tensor& at(const std::string& name) const { return m_tensors.at(name); }
    /// The name of the tokens' embedding, where the config lets other tensors share it; else empty.
    std::string sharedEmbedding() const;

    /// Changes a tensor or adds one.
    void set(const std::string& name, const Tensor& values);
    /// Changes a key of config.json.
    void setConfig(std::string key, NodePtr value) { m_settings.push_back({std::move(key), std::move(value)}); }

    /// The model in its own names and dtypes. Where it is going to be saved in another type, `savedAs`, the new values
    /// stay f32, so that they are rounded only once.
    Model result(std::optional<DType> savedAs, Diagnostics& notes) const;

private:
    Model m_model;
    NodePtr m_config = noneNode();
    std::string m_modelType;
    Children m_entries;
    std::map<std::string, Tensor> m_tensors;
    std::map<std::string, std::string> m_byPlainName;  ///< Empty where two share it.
    std::map<std::string, Tensor> m_changes;
    Children m_settings;
};

/// The name that transformers gives a stored tensor as it loads it, and that PEFT therefore uses.
std::string currentSpelling(std::string name, std::string_view modelType);
/// Whether transformers may tie a tensor of this name to the tokens' embedding.
bool mayShareEmbedding(std::string_view name);
bool haveEqualValues(const Tensor& a, const Tensor& b, Progress& progress);

}  // namespace ember
