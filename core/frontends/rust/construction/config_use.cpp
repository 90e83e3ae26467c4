#include "core/frontends/rust/construction/config_use.h"

#include "core/model/assets.h"

#include <algorithm>

namespace ember::rust {
namespace {

Value withUnknownsFrom(const Value& value, const Value& inFile) {
    const Object* other = inFile.object();
    if (value.unknown() != nullptr)
        return inFile;
    if (const Values* items = value.items();
        items != nullptr && inFile.items() != nullptr && inFile.items()->size() == items->size()) {
        Values parts;
        for (std::size_t index = 0; index < items->size(); ++index)
            parts.push_back(withUnknownsFrom((*items)[index], (*inFile.items())[index]));
        return std::get<Sequence>(value.plain()).isTuple ? tupleValue(std::move(parts)) : listValue(std::move(parts));
    }
    if (value.object() == nullptr || other == nullptr || value.object()->type != other->type ||
        value.object()->variant != other->variant)
        return value.plain();
    Object object = *value.object();
    for (std::size_t index = 0; index < object.fields.size(); ++index)
        object.fields[index] = withUnknownsFrom(object.fields[index], other->fields[index]);
    return objectValue(std::move(object));
}

}  // namespace

const std::optional<Value>& ConfigUse::whole(Interpreter& interpreter, const Item& type) {
    const auto [known, isNew] = m_wholes.try_emplace(&type);
    // Burn's own configs are made for each layer, and the file has at most one of them.
    if (isNew && !type.where.file->isLibrary())
        known->second = m_config.whole(interpreter, type);
    return known->second;
}

std::optional<Value> ConfigUse::replacement(Interpreter& interpreter, const Item& type, bool isUnknown) {
    if (m_config.empty())
        return std::nullopt;
    const Location here = interpreter.here();
    const Site site{&type, here.file, here.begin, here.end};
    std::optional<Value> value;
    if (isUnknown)
        value = whole(interpreter, type);
    else if (!m_isSecondRun)
        ++m_timesMade[site];
    else if (m_saved.contains(site))
        value = m_saved.at(site);
    m_hasReplaced = m_hasReplaced || value;
    return value;
}

void ConfigUse::link(const Value& saved, const Value& inFile) {
    const Object* object = saved.object();
    const Object* other = inFile.object();
    if (object == nullptr || other == nullptr || object->type != other->type || object->variant != other->variant)
        return;
    const Site site = Site{object->type, object->made.file, object->made.begin, object->made.end};
    m_saved.emplace(site, inFile);
    m_savedObjects[site].insert(std::get<ObjectPtr>(saved.plain()));
    for (std::size_t index = 0; index < object->fields.size(); ++index)
        link(object->fields[index], other->fields[index]);
}

void ConfigUse::sawUse(Interpreter& interpreter, const Value& value) {
    if (m_isSecondRun || value.object() == nullptr)
        return;
    if (const std::optional<Value>& inFile = whole(interpreter, *value.object()->type))
        link(value, *inFile);
}

bool ConfigUse::startAgain() {
    // Where a line makes several and not each is saved, the file is only one of them.
    std::erase_if(m_saved,
                  [this](const auto& entry) { return m_timesMade[entry.first] > m_savedObjects[entry.first].size(); });
    m_isSecondRun = !m_saved.empty();
    const auto isOurs = [this](const std::filesystem::path& path) {
        return path.filename() == m_config.file().filename();
    };
    if (m_isSecondRun || m_loaded.empty() || std::ranges::any_of(m_loaded, isOurs))
        return m_isSecondRun;
    const auto read = [this] {
        return SavedConfig::read(companionFile(m_project / "Cargo.toml", m_loaded.begin()->string()));
    };
    const bool hadFile = !m_config.empty();
    *this = {m_loaded.size() == 1 ? attempt(read).value_or(SavedConfig()) : SavedConfig(), m_project};
    return hadFile || !m_config.empty();
}

std::optional<Value> ConfigUse::completed(Interpreter& interpreter, const Value& argument, const Item& type) const {
    // What is unknown in a config that was loaded has been put there since.
    const std::optional<Value> inFile =
        m_hasReplaced && !m_isSecondRun ? std::nullopt : m_config.anywhere(interpreter, type);
    return inFile ? std::optional(withUnknownsFrom(argument, *inFile)) : std::nullopt;
}

std::optional<Value> ConfigUse::rival(Interpreter& interpreter, const Item& type) const {
    return m_hasReplaced ? std::nullopt : m_config.anywhere(interpreter, type);
}

}  // namespace ember::rust
