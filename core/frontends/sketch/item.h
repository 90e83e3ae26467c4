#pragma once

#include "core/graph/builder/wire.h"
#include "core/model/modules.h"

namespace ember::sketch {

/// A place in the checkpoint: a module, a list or a tensor.
struct Part {
    std::string path;
    const Node* node = nullptr;  ///< Null where the checkpoint has nothing there.
    std::string name;            ///< The last step of the path.

    Part operator/(std::string_view field) const;
    /// Whether there are tensors here. Whatever has none is absent from some formats, so it counts as absent in all.
    bool exists() const;
    /// The parts within that exist, in file order.
    std::vector<Part> parts() const;
    /// What is inside the enums and the structs of one field around a module or a tensor.
    Part unwrapped() const;
    std::optional<ModuleType> type() const;
    /// Fails with InvalidArgument unless this is a tensor.
    const Tensor& tensor() const;
};

struct Number {
    double value = 0;
    bool isWhole = true;
};

/// A string, or a bare word where a setting takes one.
struct Word {
    std::string text;
    std::string setting;  ///< The key of the config that it comes from, if any.
};

/// An object of the model's config.
struct Settings {
    std::string path;  ///< Empty for the config itself.
    const Node* node = nullptr;
};

struct Item;

struct List {
    std::shared_ptr<const std::vector<Item>> items;
    bool isResults = false;  ///< Of a step that has several; the first then stands for it.
    bool isLayers = false;   ///< Of a transformer, which ablations apply to.
};

/// Whatever an expression gives.
struct Item : std::variant<std::monostate, bool, Number, Word, Wire, Part, List, Settings> {
    using variant::variant;

    template <typename T>
    const T* as() const {
        return std::get_if<T>(this);
    }
    bool isNone() const { return as<std::monostate>() != nullptr; }
    /// The first of several results; else itself.
    const Item& first() const;
    /// "f32 batch × 10", "the number 3", "a list of 2".
    std::string describe() const;
};

/// What a node of the config holds; none for null, and where there is no node. `path` is for messages.
Item itemOfSetting(const Node* node, const std::string& path);
Item wholeNumber(std::int64_t value);
Item listOf(std::vector<Item> items);
Item resultsOf(std::vector<Item> items);

}  // namespace ember::sketch
