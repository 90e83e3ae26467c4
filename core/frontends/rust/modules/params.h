#pragma once

#include "core/frontends/rust/language/interpreter.h"

// The Params of library/nn_param.rs, and the modules around them.

namespace ember::rust::modules {

/// Whether it is a type of our library, and not one of the project's that has the same name.
bool isBurns(const Item& type);
/// The value as an object of that type of our library; else null.
const Object* asBurns(const Value& value, std::string_view type);
/// A field that our library declares.
const Value& fieldOf(const Object& object, std::string_view name);
/// Whether `derive(Module)` leaves the field out.
bool isSkipped(const Field& field);

/// A Param that has not been loaded.
Value newParam(Interpreter& interpreter, Value sizes);
/// The sizes of a tensor, or the entries of a Shape or an array; an Unknown where nothing tells.
Value sizesOf(Interpreter& interpreter, const Value& value);
/// The checkpoint's tensor as the model computes with it. Before loading it is an Unknown.
Value valueOf(Interpreter& interpreter, const Object& param);
bool isTransposed(const Object& param);

/// Calls `visit` for each Param that a module saves, and for each Unknown that may hold some.
void forEachParam(Interpreter& interpreter, const Value& module, const std::function<void(const Value&)>& visit);
/// Whether a module's Params are just the tensors at its place in the checkpoint, so that a rule can read them there.
bool isAsLoaded(const Object& module);

}  // namespace ember::rust::modules
