#include "core/formats/burn/schema/rust_source.h"

#include "core/rust/macros.h"

#include <algorithm>

namespace ember::burn {

const rust::Item* RustSource::find(std::string_view name) const {
    const auto found = std::ranges::find(own, name, &rust::Item::name);
    return found != own.end() ? *found : nullptr;
}

bool isSaved(const rust::Item& item) {
    return item.derives("Module") || item.derives("Record");
}

std::vector<const rust::Item*> functionsWith(const rust::Project& project, std::string_view word) {
    std::vector<const rust::Item*> functions;
    const auto consider = [&](const rust::Item& item) {
        if (item.form == rust::Item::Form::Function && item.body && item.mentions(word))
            functions.push_back(&item);
    };
    for (const rust::Item* item : project.items()) {
        consider(*item);
        for (const auto& member : item->members)
            consider(*member);
    }
    return functions;
}

bool anyPart(const rust::Expression& expression, const rust::Module& scope,
             const std::function<bool(const rust::Expression&, const rust::Module&)>& test) {
    if (expression.form == rust::Expression::Form::Macro) {
        const auto call = attempt([&] { return &rust::expand(expression, scope); });
        return call && anyPart(**call, scope, test);
    }
    const rust::Module& inner = expression.scope ? *expression.scope : scope;
    return test(expression, inner) || std::ranges::any_of(expression.operands, [&](const rust::Expression& part) {
               return anyPart(part, inner, test);
           });
}

}  // namespace ember::burn
