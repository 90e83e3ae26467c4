#include "core/formats/burn/bincode/scan.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/record/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::burn {
namespace {

constexpr std::size_t longestId = 64;
/// Tags, counts and variant numbers are nearly always below this.
constexpr unsigned char firstUnusualByte = 32;
/// Past this a search for tensors in unknown bytes would take minutes, and find nothing.
constexpr Limit gapLimit{"bytes between two tensors", 16 << 20};

/// Whether a gap looks like the tags and counts between a model's parameters, and so hides no data.
bool isOrdinaryGap(std::string_view gap) {
    // The count of a long Vec is the only large byte that a model's gap has.
    constexpr std::size_t longestOrdinary = 4096;
    return gap.size() < longestOrdinary &&
           std::ranges::count_if(gap, [](unsigned char byte) { return byte >= firstUnusualByte; }) <= 1;
}

class Scanner {
public:
    Scanner(BincodeSkeleton& skeleton, Progress& progress)
        : m_skeleton(skeleton), m_text(skeleton.file.text()), m_schema(skeleton.dialect.release), m_progress(progress) {
    }

    void run() {
        std::uint64_t gapBegin = m_skeleton.itemBegin;
        for (std::uint64_t at = gapBegin; at < m_text.size();) {
            std::optional<Slot> slot = paramAt(at);
            if (!slot)
                slot = bareTensorAt(at);
            if (slot) {
                at = gapBegin = slot->end;
                m_skeleton.slots.push_back(std::move(*slot));
                limits::tensors.check(m_skeleton.slots.size());
            } else {
                gapLimit.check(++at - gapBegin);
            }
            m_progress.reach(at);
        }
    }

private:
    /// The string whose one-byte length stands at `at`, or as much of it as the file has.
    std::pair<std::string_view, std::size_t> stringAt(std::uint64_t at) const {
        const std::size_t length = static_cast<unsigned char>(m_text[at]);
        return {m_text.substr(at + 1, length), length};
    }

    bool isIdAt(std::uint64_t at) const {
        const auto [text, length] = stringAt(at);
        return text.size() == length && isSpelledLikeId(text);
    }

    Result<Slot> tensorAt(std::uint64_t at) {
        Result<Slot> slot = attempt([&] {
            ByteReader reader(m_skeleton.file, at);
            NodePtr node = BincodeDecoder(reader, m_schema, m_skeleton.dialect, m_progress).tensor(std::nullopt);
            return Slot{at, at, reader.position(), std::move(node)};
        });
        m_progress.checkCancelled();
        return slot;
    }

    std::optional<Slot> paramAt(std::uint64_t at) {
        const auto [id, length] = stringAt(at);
        const std::uint64_t after = at + 1 + length;
        if (id.size() < length && canStartId(id, length) && (!id.empty() || !m_skeleton.slots.empty()))
            failTruncated("a param id", at + 1, length, m_text.size());
        // Up to 0.14 an id may be any string, but then only a tensor after it shows that it is one.
        const bool isGenerated = isIdAt(at);
        const bool mayBeChosen = m_skeleton.dialect.release <= BurnRelease{14} && length > 0 && length <= longestId &&
                                 after < m_text.size() &&
                                 std::ranges::all_of(id, [](char letter) { return letter > ' ' && letter <= '~'; });
        if (!isGenerated && !mayBeChosen)
            return std::nullopt;

        Result<Slot> slot = tensorAt(after);
        // A tag after an id makes it the key of a map.
        const bool tagFollows = after < m_text.size() && static_cast<unsigned char>(m_text[after]) <= 1;
        if (!slot && isGenerated && (!tagFollows || (m_text[after] != 0 && slot.error().code == ErrorCode::Truncated)))
            fail(slot.error());
        if (!slot || (!isGenerated && slot->node->tensor->elementCount() == 0))
            return std::nullopt;
        slot->begin = at;
        slot->node = makeNode({.kind = NodeKind::Param,
                               .tensor = slot->node->tensor,
                               .id = ParamId(std::string(id)),
                               .dtypeGuessed = slot->node->dtypeGuessed});
        return *slot;
    }

    /// Moves `at` past a varint. Nothing where there is none.
    std::optional<std::uint64_t> varintAt(std::uint64_t& at) const {
        const unsigned first = at < m_text.size() ? static_cast<unsigned char>(m_text[at++]) : UINT8_MAX;
        if (first <= 250)
            return first;
        const std::size_t size = std::size_t{2} << (first - 251);
        std::uint64_t value = 0;
        if (size > sizeof value || size > m_text.size() - at)
            return std::nullopt;
        std::memcpy(&value, &m_text[std::exchange(at, at + size)], size);
        return value;
    }

    /// The number of elements of the shape that `at` is moved past.
    std::optional<std::uint64_t> shapeAt(std::uint64_t& at) const {
        const std::uint64_t rank = varintAt(at).value_or(0);
        std::optional<std::uint64_t> elements =
            rank > 0 && rank <= limits::rank.most ? std::optional(1U) : std::nullopt;
        for (std::uint64_t axis = 0; elements && axis < rank; ++axis) {
            const std::optional<std::uint64_t> length = varintAt(at);
            if (!length || __builtin_mul_overflow(*elements, *length, &*elements))
                return std::nullopt;
        }
        return elements;
    }

    /// Rules out most places without the decoder, whose refusal is an exception and a thousand times as dear.
    bool mayBeTensorAt(std::uint64_t at) {
        constexpr std::uint64_t mostDTypes = 32;
        const std::uint64_t count = varintAt(at).value_or(UINT64_MAX);
        if (count > m_text.size() - at)
            return false;
        if (!m_skeleton.dialect.hasValueLists()) {
            at += count;
            return shapeAt(at) && varintAt(at).value_or(mostDTypes) < mostDTypes;
        }
        for (const std::uint64_t size : {1, 4, 8}) {
            if (std::uint64_t end = at + count * size; shapeAt(end) == count)
                return true;
        }
        std::uint64_t walked = 0;
        while (walked < count && varintAt(at))
            ++walked;
        // Every byte could start a list that runs to the end of the file and is none.
        Limit{"numbers read in search of tensors", 1024 * (m_text.size() + 1024)}.check(m_walked += walked);
        return walked == count && shapeAt(at) == count;
    }

    /// Tags can happen to read as a tiny tensor, so such a one must hold more than tags. None may hold an id.
    std::optional<Slot> bareTensorAt(std::uint64_t at) {
        if (m_text[at] == 0 || !mayBeTensorAt(at))
            return std::nullopt;
        const Result<Slot> slot = tensorAt(at);
        if (!slot || slot->node->tensor->rank() == 0)
            return std::nullopt;
        if (slot->node->tensor->elementCount() < 3 && isOrdinaryGap(m_text.substr(at, slot->end - at)))
            return std::nullopt;
        for (std::uint64_t inside = at; inside < std::min<std::uint64_t>(slot->end, at + longestId); ++inside) {
            if (isIdAt(inside))
                return std::nullopt;
        }
        return *slot;
    }

    BincodeSkeleton& m_skeleton;
    std::string_view m_text;
    Schema m_schema;
    Progress& m_progress;
    std::uint64_t m_walked = 0;
};

/// How much speaks against having read the file in the right dialect.
std::pair<std::uint64_t, std::size_t> flawsOf(const BincodeSkeleton& skeleton) {
    std::uint64_t unexplainedBytes = 0;
    for (std::size_t slot = 0; slot <= skeleton.slots.size(); ++slot)
        unexplainedBytes += isOrdinaryGap(skeleton.gapBefore(slot)) ? 0 : skeleton.gapBefore(slot).size();
    // Sizes alone cannot tell f16 from bf16, so the dtypes must also be those of the metadata.
    const auto isUnexpected = [&](const Slot& slot) {
        const Tensor& tensor = *slot.node->tensor;
        const DType expected = tensor.kind() == Kind::Float ? skeleton.dialect.floatType : skeleton.dialect.intType;
        return tensor.encoding() ? !tensor.hasValues() : tensor.kind() != Kind::Bool && tensor.dtype() != expected;
    };
    return {unexplainedBytes, std::ranges::count_if(skeleton.slots, isUnexpected)};
}

/// Where a module starts among the slots: its name, and the names of its parameters.
std::pair<std::string, std::vector<std::string>> moduleAt(const BincodeSkeleton& skeleton, std::size_t first) {
    const auto floatShape = [&](std::size_t offset) {
        const Node* node = first + offset < skeleton.slots.size() ? skeleton.slots[first + offset].node.get() : nullptr;
        return node != nullptr && node->id && node->tensor->kind() == Kind::Float ? node->tensor->shape() : Shape();
    };
    const auto follows = [&](std::size_t offset, std::string_view gap) {
        return floatShape(offset).size() == 1 && skeleton.gapBefore(first + offset) == gap;
    };
    const Shape shape = floatShape(0);
    if (shape.size() >= 2 && shape.size() <= 5) {
        const bool isMatrix = shape.size() == 2;
        const std::string name = isMatrix ? "linear" : "conv";
        if (follows(1, "\x01") && (floatShape(1)[0] == shape[0] || floatShape(1)[0] == shape[1]))
            return {name, {"weight", "bias"}};
        return {isMatrix && !skeleton.gapBefore(first + 1).starts_with('\0') ? "embedding"
                : isMatrix                                                   ? "matrix"
                                                                             : name,
                {"weight"}};
    }
    const auto isTwin = [&](std::size_t offset, std::string_view gap) {
        return follows(offset, gap) && floatShape(offset) == shape;
    };
    if (isTwin(1, "") && isTwin(2, "") && isTwin(3, ""))
        return {"batch_norm", {"gamma", "beta", "running_mean", "running_var"}};
    if (isTwin(1, "") || isTwin(1, "\x01"))
        return {"norm", {"gamma", "beta"}};
    return {skeleton.slots[first].node->id ? "param" : "tensor", {}};
}

}  // namespace

BincodeSkeleton scanForTensors(const Bytes& file, std::uint64_t itemBegin, const std::optional<Envelope>& envelope,
                               Progress& progress) {
    std::optional<BincodeSkeleton> best;
    std::optional<Error> furthestError;
    std::uint64_t furthest = 0;
    bool triedValueLists = false;
    for (const BurnRelease release : releasesToTry(envelope)) {
        BincodeSkeleton skeleton{file, itemBegin, dialectOf(envelope, release)};
        if (skeleton.dialect.hasValueLists() && std::exchange(triedValueLists, true))
            continue;
        const Result<> scan = attempt([&] { Scanner(skeleton, progress).run(); });
        progress.checkCancelled();
        if (!scan && (!furthestError || skeleton.slots.size() > furthest)) {
            furthestError = scan.error();
            furthest = skeleton.slots.size();
        }
        if (!scan && scan.error().code == ErrorCode::LimitExceeded && !best)
            break;
        if (scan && (!best || flawsOf(skeleton) < flawsOf(*best)))
            best = std::move(skeleton);
        if (best && flawsOf(*best) == std::pair<std::uint64_t, std::size_t>())
            return std::move(*best);
    }
    // A dialect that gets through only by skipping what another one read as tensors has not understood the file.
    const bool isCut = furthestError && furthestError->code == ErrorCode::Truncated;
    if (!best || (furthestError && best->slots.size() < furthest + (isCut ? 1 : 0) && flawsOf(*best).first > 0))
        fail(*furthestError);
    return std::move(*best);
}

std::vector<std::string> unexplainedGaps(const BincodeSkeleton& skeleton) {
    std::vector<std::string> gaps;
    for (std::size_t slot = 0; slot <= skeleton.slots.size(); ++slot) {
        if (const std::string_view gap = skeleton.gapBefore(slot); !isOrdinaryGap(gap))
            gaps.push_back(
                fmt::format("{} at byte {}", counted(gap.size(), "byte"), gap.data() - skeleton.file.text().data()));
    }
    return gaps;
}

NodePtr guessModules(BincodeSkeleton& skeleton) {
    Children modules;
    std::map<std::string, std::size_t> seen;
    for (std::size_t index = 0; index < skeleton.slots.size();) {
        auto [name, fields] = moduleAt(skeleton, index);
        name += "_" + std::to_string(seen[name]++);
        if (fields.empty()) {
            skeleton.slots[index].path = name;
            modules.push_back({name, skeleton.slots[index++].node});
            continue;
        }
        Children params;
        for (const std::string& field : fields) {
            Slot& slot = skeleton.slots[index++];
            slot.path = fmt::format("{}.{}", name, field);
            slot.node = paramNode(*slot.node->tensor, slot.node->id);  // a module's weight is a float for sure
            params.push_back({field, slot.node});
        }
        modules.push_back({name, groupNode(NodeKind::Struct, std::move(params))});
    }
    return groupNode(NodeKind::Struct, std::move(modules));
}

}  // namespace ember::burn
