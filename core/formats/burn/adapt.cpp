#include "core/formats/burn/adapt.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/burn_types.h"
#include "core/formats/burn/conform.h"
#include "core/model/burn_modules.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::burn {
namespace {

using Form = Type::Form;
using Severity = Loss::Severity;

/// From this release an array of constants is one nil.
constexpr Release firstWithCollapsedConstants{21};

std::map<std::vector<std::string>, std::vector<std::string>> modulesByFields(Release release) {
    std::map<std::vector<std::string>, std::vector<std::string>> modules;
    for (const RustItem& item : burnTypes().items()) {
        if (item.derives != RustItem::Derives::Module || item.form != RustItem::Form::Struct)
            continue;
        std::vector<std::string> fields;
        for (const RustMember& member : item.members) {
            if (release.minor >= member.since && release.minor <= member.until)
                fields.push_back(member.name);
        }
        std::ranges::sort(fields);
        if (!fields.empty())
            modules[fields].push_back(item.name);
    }
    return modules;
}

}  // namespace

std::vector<std::string> ModuleAdapter::modulesWithTheseFields(const Node& node) {
    std::vector<std::string> fields;
    fields.reserve(node.children.size());
    for (const Child& child : node.children)
        fields.push_back(child.name);
    std::ranges::sort(fields);
    const auto lookUp = [&](Release release) {
        auto& modules = m_modulesByFields[release];
        if (modules.empty())
            modules = modulesByFields(release);
        const auto found = modules.find(fields);
        return found != modules.end() ? found->second : std::vector<std::string>();
    };
    std::vector<std::string> names = lookUp(*m_provenance.record);
    // A git build can carry a neighbour's version. Too few fields would match a user's struct by chance.
    for (int minor = 8; names.empty() && fields.size() >= 3 && minor <= lastWithRecorders.minor; ++minor)
        names = lookUp({minor});
    return names;
}

NodePtr ModuleAdapter::asBurnModule(const NodePtr& node, const std::string& path) {
    std::vector<std::string> names;
    std::optional<ModuleType> guess;
    if (m_provenance.record) {
        names = modulesWithTheseFields(*node);
    } else {
        guess = recogniseBurnModule(*node);
        if (guess)
            names.push_back(guess->name);
    }
    for (const std::string& name : names) {
        const Type& type = m_target.burnType(name);
        const Result<NodePtr> adapted = attempt([&] { return conform(node, type, path); });
        if (!adapted)
            continue;
        if (guess && !guess->alternatives.empty())
            m_ambiguous.push_back(fmt::format("{} ({}, not {})", path, name, join(guess->alternatives, " or ")));
        m_hasGru = m_hasGru || name.ends_with("Gru");
        m_burnModules[adapted->get()] = &type;
        return *adapted;
    }
    return nullptr;
}

NodePtr ModuleAdapter::adaptAt(const NodePtr& node, const std::string& path) {
    if (node->kind == NodeKind::None)
        m_otherNils.push_back(path);
    if (node->children.empty())
        return node;
    if (NodePtr module = node->kind == NodeKind::Struct ? asBurnModule(node, path) : nullptr)
        return module;
    m_hasOtherModules = true;
    Node copy = *node;
    for (Child& child : copy.children)
        child.node = adaptAt(child.node, childPath(path, child.name));
    return makeNode(std::move(copy));
}

const Type& ModuleAdapter::typeOf(const NodePtr& adapted) {
    std::vector<std::string> open;
    if (!m_provenance.record && m_hasOtherModules)
        open.emplace_back("which fields without parameters (activations, dropout, sizes) the model's own structs have");
    if (!m_ambiguous.empty())
        open.push_back("the types of " + listSome(m_ambiguous));
    const Type& type = typeAt(*adapted, {}, open);
    if (!open.empty())
        fail(ErrorCode::NeedsTemplate,
             "bincode needs what the source does not say: " +
                 join(std::span(open).first(std::min<std::size_t>(open.size(), 12)), "; ") +
                 (open.size() > 12 ? "; and more" : ""),
             fmt::format("Give the model's Rust source, or a .bin of the model that Burn {} saved, as the template.",
                         m_target.release().text()));
    return type;
}

const Type& ModuleAdapter::typeAt(const Node& node, const std::string& path, std::vector<std::string>& open) {
    if (const auto known = m_burnModules.find(&node); known != m_burnModules.end()) {
        m_assumedRequired = m_assumedRequired || !path.empty();
        return *known->second;
    }
    if (node.tensor) {
        m_assumedRequired = true;
        return m_target.add(
            {.form = node.kind == NodeKind::Param ? Form::Param : Form::Tensor, .kind = node.tensor->kind()});
    }
    Type type{.form = node.kind == NodeKind::None ? Form::Constant : Form::Struct};
    if (node.scalar || node.kind == NodeKind::Opaque)
        open.push_back(fmt::format("the Rust type of '{}'", path));
    else if (node.kind == NodeKind::Enum)
        open.push_back(fmt::format("the position of variant {} in the enum '{}'", node.children.front().name, path));
    else if (node.isList())
        open.push_back(fmt::format("whether '{}' is a Vec, an array or a tuple", path));
    else if (node.kind == NodeKind::Map || (node.kind == NodeKind::Struct && !holdsTensors(node)))
        open.push_back(fmt::format("the Rust type of '{}', or whether it is an Option", path));
    for (const Child& child : node.children)
        type.members.push_back({child.name, &typeAt(*child.node, childPath(path, child.name), open)});
    return m_target.add(std::move(type));
}

std::vector<Loss> ModuleAdapter::assumptions() const {
    const Release target = m_target.release();
    const std::optional<Release> source = m_provenance.record;
    const bool needsArrays = target < firstWithCollapsedConstants;
    constexpr std::string_view remedy = "Burn then refuses the file; a template (--template) settles it.";
    std::vector<Loss> losses;
    if (!source && m_hasOtherModules)
        losses.push_back(
            {Severity::Note, fmt::format("The source omits fields without parameters. If the model's own structs "
                                         "have {}empty Vecs or enums of such fields, {}",
                                         needsArrays ? "arrays, tuples, " : "", remedy)});
    if (!m_ambiguous.empty() && needsArrays)
        losses.push_back({Severity::Note, fmt::format("These types are assumed: {}. If one is wrong, it may be that {}",
                                                      listSome(m_ambiguous), remedy)});
    if (source >= firstWithCollapsedConstants && needsArrays && !m_otherNils.empty())
        losses.push_back(
            {Severity::Note, fmt::format("Burn {} saves an array of constants as one nil. If {} is an array, a "
                                         "tuple or a Vec, {}",
                                         source->text(), listSome(m_otherNils), remedy)});
    if (m_assumedRequired)
        losses.push_back(
            {Severity::Warning, fmt::format("The source does not show which fields are Options. If one of the "
                                            "model's own fields with parameters is, {}",
                                            remedy)});
    if (m_hasGru && source && (*source < Release{17}) != (target < Release{17}))
        losses.push_back({Severity::Warning,
                          "Burn 0.17 changed where a Gru applies its reset gate. The weights give the "
                          "same results only where the newer model sets reset_after to false."});
    return losses;
}

}  // namespace ember::burn
