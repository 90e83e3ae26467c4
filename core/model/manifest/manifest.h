#pragma once

#include "core/model/graph.h"
#include "core/model/node.h"

namespace ember {

/// Names with references, such as "@tensor_data/x" or "@misc/cat.png", sorted by name.
using References = std::vector<std::pair<std::string, std::string>>;
inline constexpr std::string_view tensorPrefix = "@tensor_data/";
inline constexpr std::string_view miscPrefix = "@misc/";

struct TensorSpec {
    std::string name;
    std::string dtype;  ///< In Carton's spelling: "float32".
    /// A symbol for the whole shape, or "*" for any; else the axes, of which "*" is an unknown one.
    std::variant<std::string, std::vector<Dimension>> shape;
    std::string description;
    std::string internalName;

    std::string shapeText() const;  ///< "batch × 3 × *", "any", "scalar"
    Value asValue() const;
};

/// A self-test or an example.
struct PackageCase {
    std::string name;  ///< Its number, counted from 1, where it has none.
    std::string description;
    References inputs;
    std::optional<References> outputs;
};

/// What a package says of its model. Its text is in the syntax of a carton.toml.
struct Manifest {
    std::string text;  ///< The TOML itself, which is what is saved, with its comments and unknown keys.
    std::uint64_t specVersion = 1;
    std::map<std::string, std::string, std::less<>> card;  ///< By the keys in `cardKeys`, where they are given.
    std::vector<std::string> platforms;
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
    std::vector<PackageCase> selfTests;
    std::vector<PackageCase> examples;
    std::string runner;
    std::string frameworkVersion;  ///< A requirement, such as "=2.0.1".
    std::uint64_t compatVersion = 1;
    Children options;

    /// Empty where it is not given.
    std::string cardText(std::string_view key) const;
};

inline constexpr std::string_view cardKeys[] = {"model_name", "short_description", "model_description",
                                                "license",    "repository",        "homepage"};

/// Fails with the line, the column and the cause wherever Carton's own parser would.
Manifest parseManifest(std::string text);
/// The manifest with these top-level strings set, or removed where they are empty. Its comments are lost.
Manifest withCardTexts(const Manifest& manifest, const References& texts);
/// Whether the TOML, which may be an incomplete manifest, has that top-level key.
bool hasKey(const std::string& text, std::string_view key);

std::string tomlString(std::string_view text);
/// Nothing for "string", and for a name that Carton lacks.
std::optional<DType> manifestDType(std::string_view name);
/// Empty for a dtype that Carton lacks, such as f16 and bool.
std::string_view manifestNameOf(DType dtype);

}  // namespace ember
