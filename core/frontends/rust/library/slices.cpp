#include "core/frontends/rust/library/iterator.h"

#include <fmt/format.h>

#include <algorithm>

// What arrays, slices and Vecs all do: whatever keeps the length.

namespace ember::rust::standard {
namespace {

Items self(const Invocation& call) {
    return itemsOf(call.interpreter, call[0]);
}

bool isPosition(const Value& index) {
    return index.object() == nullptr;
}

std::size_t positionWithin(Interpreter& interpreter, const Value& index, std::size_t length) {
    const std::size_t position = countOf(interpreter, index);
    if (position >= length)
        panic(fmt::format("the index is {}, but the length is {}", position, length));
    return position;
}

/// Gives the parts of the receiver: as `&mut` where the method's name says so, and else as copies.
class Parts {
public:
    explicit Parts(const Invocation& call)
        : m_interpreter(call.interpreter), m_isMutable(call.name.find("_mut") != std::string_view::npos) {
        if (m_isMutable)
            m_slice = sliceOf(m_interpreter, receiver(call));
        else
            m_items = self(call);
    }

    std::size_t size() const { return m_isMutable ? m_slice.size() : m_items.size(); }
    Value at(std::size_t index) const { return m_isMutable ? m_slice.at(index) : m_items[index]; }
    Value between(std::size_t begin, std::size_t end) const {
        m_interpreter.spend(1);
        return m_isMutable ? m_slice.part(begin, end) : copyOf(m_interpreter, m_items.subspan(begin, end - begin));
    }

private:
    Interpreter& m_interpreter;
    bool m_isMutable;
    Slice m_slice;
    Items m_items;
};

Value index(Invocation& call) {
    const Parts parts(call);
    if (isPosition(call[1]))
        return parts.at(positionWithin(call.interpreter, call[1], parts.size()));
    const auto [begin, end] = boundsWithin(call.interpreter, call[1], parts.size());
    return parts.between(begin, end);
}

Value get(Invocation& call) {
    const Parts parts(call);
    if (isPosition(call[1])) {
        const std::size_t position = countOf(call.interpreter, call[1]);
        return position < parts.size() ? some(call.interpreter, parts.at(position)) : none(call.interpreter);
    }
    const auto bounds = boundsOf(call.interpreter, call[1], parts.size());
    return bounds ? some(call.interpreter, parts.between(bounds->first, bounds->second)) : none(call.interpreter);
}

Value outermost(Invocation& call) {
    const Parts parts(call);
    const std::size_t size = parts.size();
    if (size == 0)
        return none(call.interpreter);
    const bool isLast = call.name.find("last") != std::string_view::npos || call.name.starts_with("back");
    Value item = parts.at(isLast ? size - 1 : 0);
    if (call.name.starts_with("split"))
        item = tupleValue({item, isLast ? parts.between(0, size - 1) : parts.between(1, size)});
    return some(call.interpreter, std::move(item));
}

Value splitAt(Invocation& call) {
    const Parts parts(call);
    const std::size_t middle = positionWithin(call.interpreter, call[1], parts.size() + 1);
    return tupleValue({parts.between(0, middle), parts.between(middle, parts.size())});
}

Value chunks(Invocation& call) {
    const Parts parts(call);
    const std::size_t width = countOf(call.interpreter, call[1]);
    if (width == 0)
        panic("the size of a chunk or a window is zero");
    const bool isWindows = call.name == "windows";
    const std::size_t least = isWindows || call.name.find("exact") != std::string_view::npos ? width : 1;
    Values pieces;
    for (std::size_t begin = 0; begin < parts.size() && parts.size() - begin >= least; begin += isWindows ? 1 : width)
        pieces.push_back(parts.between(begin, begin + std::min(width, parts.size() - begin)));
    return iteratorOver(std::move(pieces));
}

std::span<Value> selfToChange(const Invocation& call) {
    const Slice slice = sliceOf(call.interpreter, receiver(call));
    return std::span(itemsToChange(call.interpreter, slice.whole.change())).subspan(slice.begin, slice.size());
}

Value overwrite(const Invocation& call, std::span<const Value> items) {
    call.interpreter.spend(items.size());
    deepen(sliceOf(call.interpreter, receiver(call)).whole, items);
    const std::span<Value> target = selfToChange(call);
    if (target.size() != items.size())
        panic(fmt::format("a slice of {} is copied into one of {}", items.size(), target.size()));
    std::ranges::copy(items, target.begin());
    return {};
}

Value fill(Invocation& call) {
    Values items(self(call).size());
    for (Value& item : items)
        item = call.name == "fill" ? cloned(call.interpreter, call[1]) : call.interpreter.call(call[1], {});
    return overwrite(call, items);
}

Value rearrange(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const std::size_t size = self(call).size();
    if (call.name == "swap") {
        const std::size_t one = positionWithin(interpreter, call[1], size);
        const std::size_t other = positionWithin(interpreter, call[2], size);
        const std::span<Value> items = selfToChange(call);
        std::swap(items[one], items[other]);
        return {};
    }
    interpreter.spend(size);
    if (call.name == "reverse") {
        std::ranges::reverse(selfToChange(call));
        return {};
    }
    const std::size_t steps = positionWithin(interpreter, call[1], size + 1);
    const std::span<Value> items = selfToChange(call);
    std::ranges::rotate(items, items.begin() + (call.name == "rotate_left" ? steps : size - steps));
    return {};
}

/// std::stable_sort may leave its range where the comparison contradicts itself, and this one is the project's.
void mergeSort(std::span<std::size_t> positions, const std::function<bool(std::size_t, std::size_t)>& isBefore) {
    if (positions.size() < 2)
        return;
    const std::span<std::size_t> first = positions.first(positions.size() / 2);
    const std::span<std::size_t> second = positions.subspan(first.size());
    mergeSort(first, isBefore);
    mergeSort(second, isBefore);
    std::vector<std::size_t> merged(positions.size());
    std::merge(first.begin(), first.end(), second.begin(), second.end(), merged.begin(), isBefore);
    std::ranges::copy(merged, positions.begin());
}

Value sort(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const Items items = self(call);
    Values keys;
    std::vector<std::size_t> positions;
    for (const Value& item : items) {
        positions.push_back(keys.size());
        keys.push_back(call.name.ends_with("key") ? interpreter.call(call[1], {item}) : item);
    }
    const auto signAt = [&](std::size_t left, std::size_t right) {
        return call.name.ends_with("by") ? signOf(interpreter, interpreter.call(call[1], {keys[left], keys[right]}))
                                         : order(interpreter, keys[left], keys[right]);
    };
    mergeSort(positions, [&](std::size_t left, std::size_t right) { return signAt(left, right) < 0; });

    // Up to this length Rust sorts by insertion, which keeps the order of equal items.
    constexpr std::size_t stableLength = 20;
    const bool mayDiffer = call.name.starts_with("sort_unstable_by") && items.size() > stableLength;
    Values sorted;
    for (std::size_t index = 0; index < positions.size(); ++index) {
        sorted.push_back(items[positions[index]]);
        if (mayDiffer && index > 0 && signAt(positions[index - 1], positions[index]) == 0 &&
            !areEqual(interpreter, sorted[index - 1], sorted[index]))
            fail(ErrorCode::Unsupported, "an unstable sort leaves the order of these items open", "Use `sort_by`.");
    }
    return overwrite(call, sorted);
}

Value join(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const Items parts = self(call);
    const bool isJoin = call.name == "join";
    if (parts.empty() ? (isJoin && call[1].text() != nullptr) || call.expected.name == "String"
                      : parts.front().text() != nullptr) {
        std::string text;
        for (const Value& part : parts) {
            text += (isJoin && &part != parts.data() ? interpreter.text(call[1]) : "") + interpreter.text(part);
            mostText.check(text.size());
            interpreter.spend(1);
        }
        return textValue(interpreter, std::move(text));
    }
    Values all;
    const auto append = [&](std::span<const Value> items) {
        allocate(interpreter, items.size() + 1, all.size());
        all.insert(all.end(), items.begin(), items.end());
    };
    for (const Value& part : parts) {
        if (isJoin && &part != parts.data()) {
            const bool isList = call[1].items() != nullptr;
            append(isList ? std::span<const Value>(*call[1].items()) : std::span(&call[1], 1));
        }
        append(itemsOf(interpreter, part));
    }
    return listValue(std::move(all));
}

Value hasAtEdge(Invocation& call) {
    const Items items = self(call);
    const Items wanted = itemsOf(call.interpreter, call[1]);
    if (wanted.size() > items.size())
        return false;
    return std::ranges::equal(
        call.name == "starts_with" ? items.first(wanted.size()) : items.last(wanted.size()), wanted,
        [&](const Value& one, const Value& other) { return areEqual(call.interpreter, one, other); });
}

}  // namespace

void addSlices(Builtins& builtins) {
    const Table slice(builtins, "Vec SliceMut");
    slice.add("len", [](Invocation& call) { return countValue(self(call).size()); });
    slice.add("is_empty", [](Invocation& call) -> Value { return self(call).empty(); });
    slice.add("index get_unchecked", index);
    slice.add("index_mut get_unchecked_mut", index, changes);
    slice.add("get", get);
    slice.add("get_mut", get, changes);
    slice.add("first last front back split_first split_last", outermost);
    slice.add("first_mut last_mut front_mut back_mut split_first_mut split_last_mut", outermost, changes);
    slice.add("split_at", splitAt);
    slice.add("split_at_mut", splitAt, changes);
    slice.add("chunks chunks_exact windows par_chunks par_chunks_exact", chunks);
    slice.add("chunks_mut chunks_exact_mut par_chunks_mut par_chunks_exact_mut", chunks, changes);
    slice.add("fill fill_with", fill, changes | takesUnknown);
    slice.add("swap reverse rotate_left rotate_right", rearrange, changes);
    slice.add("sort sort_by sort_by_key sort_by_cached_key sort_unstable sort_unstable_by sort_unstable_by_key", sort,
              changes);
    slice.add(
        "copy_from_slice clone_from_slice",
        [](Invocation& call) { return overwrite(call, itemsOf(call.interpreter, cloned(call.interpreter, call[1]))); },
        changes);
    slice.add("concat join", join);
    slice.add("starts_with ends_with", hasAtEdge);
    slice.add("contains", [](Invocation& call) -> Value {
        return std::ranges::any_of(self(call),
                                   [&](const Value& item) { return areEqual(call.interpreter, item, call[1]); });
    });
    slice.add("to_vec", [](Invocation& call) { return cloned(call.interpreter, call[0]); });
    slice.add("as_slice each_ref into_vec into_boxed_slice", [](Invocation& call) {
        return call[0].items() != nullptr ? call[0] : copyOf(call.interpreter, self(call));
    });
    slice.add("as_mut_slice make_contiguous", [](Invocation& call) { return receiver(call); }, changes);
    slice.add("repeat", [](Invocation& call) {
        const Items items = self(call);
        Values all;
        for (std::size_t left = countOf(call.interpreter, call[1]); left > 0 && !items.empty(); --left) {
            allocate(call.interpreter, items.size(), all.size());
            all.insert(all.end(), items.begin(), items.end());
        }
        return listValue(std::move(all));
    });
}

}  // namespace ember::rust::standard
