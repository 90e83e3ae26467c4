#pragma once

#include "core/frontends/rust/language/value.h"
#include "core/frontends/sketch/call.h"

// The fields of Burn's modules as the settings of the sketches' rules.

namespace ember::rust::modules {

/// The rule or the function of sketches that a module of this type follows; null where there is none.
const sketch::Rule* ruleOf(const Item& type);

/// The function of sketches that computes the same from any tensors; null where there is none.
const sketch::Rule* looseRuleOf(const Item& type);

/// A value as a rule takes it: a word is a string, and a None is `()`. An Unknown stays one. Nothing for an activation
/// or a mode that sketches have no word for.
std::optional<Value> settingOf(const Value& value);

/// The module's fields that the rule has parameters for, by the names of those.
std::map<std::string, Value> fieldsFor(const Object& module, const sketch::Rule& rule);

}  // namespace ember::rust::modules
