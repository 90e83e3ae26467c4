#include "core/model/manifest/manifest.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/model/json_tree.h"
#include "core/model/manifest/requirements.h"
#include "core/model/manifest/toml_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace ember {
namespace {

constexpr std::pair<std::string_view, DType> dtypes[] = {
    {"float32", DType::F32}, {"float64", DType::F64}, {"int8", DType::I8},  {"int16", DType::I16},
    {"int32", DType::I32},   {"int64", DType::I64},   {"uint8", DType::U8}, {"uint16", DType::U16},
    {"uint32", DType::U32},  {"uint64", DType::U64}};

/// Gives a failure of `check` the place of the node.
std::string checkedString(const toml::node& node, std::string_view key, void (*check)(std::string_view)) {
    std::string text = stringOf(node, key);
    if (const Result<> checked = attempt([&] { check(text); }); !checked)
        refuseAt(node, checked.error().cause, checked.error().remedy);
    return text;
}

Dimension axisOf(const toml::node& node) {
    if (node.is_string())
        return {.symbol = node.as_string()->get() == "*" ? "" : node.as_string()->get()};
    if (!node.is_integer() || node.as_integer()->get() < 0)
        refuseAt(node, "an axis must be a size of zero or more, or a string", R"(Write "*" for any size.)");
    return {node.as_integer()->get()};
}

std::vector<TensorSpec> specsOf(const toml::table& root, std::string_view key) {
    std::vector<TensorSpec> specs;
    for (const toml::node* node : elementsOf(root, key)) {
        const toml::table& table = tableOf(*node, key);
        TensorSpec spec{stringOf(required(table, "name"), "name"),
                        stringOf(required(table, "dtype"), "dtype"),
                        {},
                        optionalString(table, "description"),
                        optionalString(table, "internal_name")};
        if (spec.dtype != "string" && !manifestDType(spec.dtype))
            refuseAt(*table.get("dtype"), fmt::format("Carton has no dtype '{}'", spec.dtype),
                     "It has float32, float64, string, int8 to int64 and uint8 to uint64.");
        if (required(table, "shape").is_string()) {
            spec.shape = optionalString(table, "shape");
        } else {
            std::ranges::transform(elementsOf(table, "shape"), std::back_inserter(spec.shape.emplace<1>()),
                                   [](const toml::node* axis) { return axisOf(*axis); });
        }
        specs.push_back(std::move(spec));
    }
    return specs;
}

References referencesOf(const toml::node& node, std::string_view key, bool allowsMedia) {
    References references;
    for (const auto& [name, value] : tableOf(node, key)) {
        const std::string reference = stringOf(value, name.str());
        if (!reference.starts_with(tensorPrefix) && !(allowsMedia && reference.starts_with(miscPrefix)))
            refuseAt(value,
                     fmt::format("the reference '{}' does not start with {}{}", reference, tensorPrefix,
                                 allowsMedia ? " or @misc/" : ""),
                     allowsMedia ? "" : "A self-test takes tensors only; media belong in an example.");
        references.emplace_back(name.str(), reference);
    }
    return references;
}

std::vector<PackageCase> casesOf(const toml::table& root, std::string_view key) {
    const bool isExample = key == "example";
    const std::string_view outputs = isExample ? "sample_out" : "expected_out";
    std::vector<PackageCase> cases;
    for (const toml::node* node : elementsOf(root, key)) {
        const toml::table& table = tableOf(*node, key);
        PackageCase& added =
            cases.emplace_back(PackageCase{optionalString(table, "name"), optionalString(table, "description"),
                                           referencesOf(required(table, "inputs"), "inputs", isExample)});
        if (added.name.empty())
            added.name = std::to_string(cases.size());
        if (isExample || table.contains(outputs))
            added.outputs = referencesOf(required(table, outputs), outputs, isExample);
    }
    return cases;
}

Scalar optionOf(const toml::node& node, std::string_view name) {
    if (node.is_integer())
        return node.as_integer()->get();
    if (node.is_floating_point())
        return node.as_floating_point()->get();
    if (node.is_boolean())
        return node.as_boolean()->get();
    if (!node.is_string())
        refuseAt(node, fmt::format("the option '{}' must be a number, a string, true or false", name),
                 node.is_table() ? "A key with a dot in it needs quotes." : "");
    return node.as_string()->get();
}

void readRunner(const toml::table& runner, Manifest& manifest) {
    manifest.runner = stringOf(required(runner, "runner_name"), "runner_name");
    manifest.frameworkVersion =
        checkedString(required(runner, "required_framework_version"), "required_framework_version",
                      [](std::string_view text) { meets({}, text); });
    manifest.compatVersion = countOf(required(runner, "runner_compat_version"), "runner_compat_version");
    if (const toml::node* options = runner.get("opts")) {
        for (const auto& [name, value] : tableOf(*options, "opts"))
            manifest.options.push_back({std::string(name.str()), scalarNode(optionOf(value, name.str()))});
    }
}

}  // namespace

std::string TensorSpec::shapeText() const {
    if (const auto* symbol = std::get_if<std::string>(&shape))
        return *symbol == "*" ? "any" : *symbol + " (the whole shape)";
    std::vector<std::string> axes = transformed(std::get<1>(shape), [&](const Dimension& axis) {
        return axis.size ? std::to_string(*axis.size) : axis.symbol.empty() ? "*" : axis.symbol;
    });
    return axes.empty() ? "scalar" : join(axes, " × ");
}

Value TensorSpec::asValue() const {
    const std::optional<DType> element = manifestDType(dtype);
    Value value{name, {ValueType::Form::Tensor, element ? elementTypeOf(*element) : ElementType::String}};
    if (shape.index() == 1)
        value.type.shape = std::get<1>(shape);
    return value;
}

std::string Manifest::cardText(std::string_view key) const {
    const auto found = card.find(key);
    return found != card.end() ? found->second : std::string();
}

Manifest parseManifest(std::string text) {
    const toml::table root = parseToml(text);
    Manifest manifest{std::move(text), countOf(required(root, "spec_version"), "spec_version")};
    for (const std::string_view key : cardKeys) {
        if (root.contains(key))
            manifest.card.emplace(key, optionalString(root, key));
    }
    for (const toml::node* platform : elementsOf(root, "required_platforms"))
        manifest.platforms.push_back(checkedString(*platform, "required_platforms", checkTriple));
    manifest.inputs = specsOf(root, "input");
    manifest.outputs = specsOf(root, "output");
    manifest.selfTests = casesOf(root, "self_test");
    manifest.examples = casesOf(root, "example");
    readRunner(tableOf(required(root, "runner"), "runner"), manifest);
    return manifest;
}

Manifest withCardTexts(const Manifest& manifest, const References& texts) {
    toml::table root = parseToml(manifest.text);
    for (const auto& [key, text] : texts) {
        if (text.empty())
            root.erase(key);
        else
            root.insert_or_assign(key, text);
    }
    std::ostringstream written;
    written << toml::toml_formatter(root, toml::format_flags::allow_multi_line_strings |
                                              toml::format_flags::allow_unicode_strings)
            << '\n';
    return parseManifest(written.str());
}

bool hasKey(const std::string& text, std::string_view key) {
    return parseToml(text).contains(key);
}

std::string tomlString(std::string_view text) {
    // JSON's escapes are TOML's too, but it leaves the delete character bare.
    std::string quoted = jsonString(text);
    for (std::size_t at = 0; (at = quoted.find('\x7f', at)) != std::string::npos;)
        quoted.replace(at, 1, "\\u007f");
    return quoted;
}

std::optional<DType> manifestDType(std::string_view name) {
    const auto* found = std::ranges::find(dtypes, name, &std::pair<std::string_view, DType>::first);
    return found != std::end(dtypes) ? std::optional(found->second) : std::nullopt;
}

std::string_view manifestNameOf(DType dtype) {
    const auto* found = std::ranges::find(dtypes, dtype, &std::pair<std::string_view, DType>::second);
    return found != std::end(dtypes) ? found->first : std::string_view();
}

}  // namespace ember
