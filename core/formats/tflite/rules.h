#pragma once

#include "core/base/transformed.h"
#include "core/formats/tflite/lowering.h"

// The numbers that `options` is asked for are those of the fields in each operator's own table.
namespace ember::tflite {

using Rules = std::unordered_map<std::string_view, Rule>;
using Twin = std::pair<std::string_view, std::string_view>;

// The families, a file each.
void addElementwise(Rules& rules);
void addLayers(Rules& rules);
void addLayout(Rules& rules);
void addCalls(Rules& rules);

// What several families need.
Attribute whole(std::string name, std::int64_t value);
Attribute word(std::string name, std::string value);
Integers countTo(std::int64_t count);
std::int64_t single(const Integers& numbers);
/// Where an axis of the input 0 lies in that order.
std::int64_t axisIn(const Lowering& step, Order order, std::int64_t axis);
ValueNames allInputs(Lowering& step, Order order = Order::Stored);
std::string clipped(Lowering& step, const std::string& x, double low, double high);
/// Applies the fused activation that the option `field` names.
void giveActivated(Lowering& step, const std::string& x, unsigned field, Order order = Order::Stored);
void requirePictures(const Lowering& step, std::initializer_list<std::size_t> inputs);
std::string inTypeOfOutput(Lowering& step, const std::string& indices, std::size_t output = 0);

}  // namespace ember::tflite
