#pragma once

#include "core/formats/onnx/wire.h"
#include "core/model/graph.h"

namespace ember::onnx {

ValueType readType(Fields type, std::size_t depth = 0);
FileLayout layOutType(const ValueType& type);
Value readValue(Fields value);
/// A type that has not changed keeps its stored form, denotations included.
FileLayout layOutValue(const Value& value);

}  // namespace ember::onnx
