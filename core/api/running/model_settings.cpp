#include "core/api/running/model_settings.h"

#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/mapping/hub/folder_config.h"
#include "core/mapping/hub/hub_view.h"
#include "core/model/hub.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember::api {
namespace {

NodePtr configOf(const Model& model) {
    if (findChild(model.metadata, "general.architecture") != nullptr) {
        Model weights = model;
        weights.graph = nullptr;
        if (const std::optional<HubView> view = hubViewOf(weights))
            return view->config;
    }
    const std::optional<Bytes> bytes = hubFile(model, "config.json");
    if (!bytes)
        return nullptr;
    const NodePtr stated = hub::parseConfig(decodeText(*bytes).text());
    const std::string* type = textOf(stated->find("model_type"));
    return type != nullptr ? hub::inCurrentSpelling(*stated, *type).node() : nullptr;
}

const Value* valueNamed(const std::vector<Value>& values, std::string_view name) {
    const auto found = std::ranges::find(values, name, &Value::name);
    return found != values.end() ? &*found : nullptr;
}

}  // namespace

ModelSettings::ModelSettings(const Model& model)
    : m_config(attempt([&] { return configOf(model); }).value_or(nullptr)) {}

const Node* ModelSettings::find(std::string_view key) const {
    const Node* value = m_config ? m_config->find(key) : nullptr;
    return value != nullptr && value->kind != NodeKind::None ? value : nullptr;
}

std::string_view ModelSettings::text(std::string_view key) const {
    const std::string* value = textOf(find(key));
    return value != nullptr ? *value : std::string_view();
}

std::string_view ModelSettings::task() const {
    const Node* classes = find("architectures");
    const std::string* first = classes != nullptr ? textOf(classes->find("0")) : nullptr;
    return first != nullptr ? *first : std::string_view();
}

std::uint64_t ModelSettings::firstPosition() const {
    const bool skipsPadding = isOneOf(text("model_type"), {"roberta", "xlm-roberta", "camembert", "mpnet"});
    return skipsPadding ? number("pad_token_id").value_or(1) + 1 : 0;
}

const Value* inputNamed(const Model& model, std::string_view name) {
    return model.graph ? valueNamed(model.graph->inputs, name) : nullptr;
}

const Value* outputNamed(const Model& model, std::string_view name) {
    return model.graph ? valueNamed(model.graph->outputs, name) : nullptr;
}

Tensor integersFor(const Value& input, Shape shape, std::span<const std::int64_t> values) {
    const Tensor wide(DType::I64, std::move(shape), Bytes::copyOf(std::as_bytes(values)));
    return cast(wide, dtypeOf(input.type.element).value_or(DType::I64));
}

}  // namespace ember::api
