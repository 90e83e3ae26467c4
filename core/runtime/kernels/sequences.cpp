// Sequences and optionals, which exporters use inside graphs of tensors. An empty optional is an absent array.
#include "core/runtime/kernels/toolkit.h"

namespace ember::runtime {
namespace {

std::vector<Array> itemsOf(Call& call) {
    const Array sequence = call.value(0);
    require(sequence.items != nullptr, "its first input must be a sequence");
    return *sequence.items;
}

void construct(Call& call) {
    std::vector<Array> items(call.inputCount());
    for (std::size_t index = 0; index < items.size(); ++index)
        items[index] = call.input(index);
    call.give(sequenceOf(std::move(items)));
}

void itemAt(Call& call) {
    const std::vector<Array> items = itemsOf(call);
    call.give(items[resolveIndex(call.integer(1, 0), std::ssize(items))]);
}

void insert(Call& call) {
    std::vector<Array> items = itemsOf(call);
    const Index count = std::ssize(items);
    const Index place = call.integer(2, count);
    items.insert(items.begin() + (place == count ? count : resolveIndex(place, count)), call.input(1));
    call.give(sequenceOf(std::move(items)));
}

void erase(Call& call) {
    std::vector<Array> items = itemsOf(call);
    items.erase(items.begin() + resolveIndex(call.integer(1, -1), std::ssize(items)));
    call.give(sequenceOf(std::move(items)));
}

void join(Call& call) {
    const std::vector<Array> items = itemsOf(call);
    require(!items.empty(), "the sequence is empty");
    const bool stacks = call.attributes().flag("new_axis");
    const std::size_t axis = resolveAxis(call.attributes().integer("axis"), items[0].rank() + (stacks ? 1 : 0));
    call.give(stacks ? call.stacked(items, axis) : call.concatenated(items, axis));
}

void split(Call& call) {
    const std::size_t axis = call.axis(0);
    const Index size = call.dims(0)[axis];
    Integers lengths;
    if (call.has(1) && !call.dims(1).empty()) {
        lengths = call.integers(1);
    } else {
        const Index each = call.integer(1, 1);
        require(each > 0, "its parts must have a positive length");
        for (Index left = size; left > 0; left -= each)
            lengths.push_back(std::min(each, left));
    }
    std::vector<Array> items;
    Index first = 0;
    for (const Index length : lengths) {
        Array& item = items.emplace_back(call.sliced(call.input(0), axis, first, length));
        if (!call.has(1) && !call.attributes().flag("keepdims", true))
            item.dims.erase(item.dims.begin() + axis);
        first += length;
    }
    require(first == size, "its parts do not add up to the axis");
    call.give(sequenceOf(std::move(items)));
}

void unwrap(Call& call) {
    require(call.has(0), "the optional is empty");
    call.give(call.value(0));
}

}  // namespace

Kernels sequenceKernels() {
    Kernels kernels{
        {"ConcatFromSequence", join},
        {"Optional", [](Call& call) { call.give(call.value(0)); }},
        {"OptionalGetElement", unwrap},
        {"OptionalHasElement", [](Call& call) { call.give(call.scalar(call.has(0) ? 1.0 : 0.0, DType::Bool)); }},
        {"SequenceAt", itemAt},
        {"SequenceConstruct", construct},
        {"SequenceEmpty", construct},
        {"SequenceErase", erase},
        {"SequenceInsert", insert},
        {"SequenceLength", [](Call& call) { call.give(call.fromIntegers(Integers{std::ssize(itemsOf(call))}, {})); }},
        {"SplitToSequence", split}};
    for (Kernel& kernel : kernels)
        kernel.trait = Trait::SizesItself;
    return kernels;
}

}  // namespace ember::runtime
