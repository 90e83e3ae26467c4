#include "core/diagram/cards.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace ember::diagram {
namespace {

using ItemKind = Item::Kind;
using Integers = std::vector<std::int64_t>;

constexpr std::size_t mostRows = 5;
constexpr std::size_t longestTitle = 40;
constexpr std::size_t longestName = 22;

/// U+FDD0 to U+FDEF and the last two of each plane become question marks, since XML and Cairo reject them.
std::string withoutNoncharacters(std::string text) {
    for (std::size_t place = 0; place < text.size(); ++place) {
        const auto byte = [&](std::size_t ahead) { return static_cast<unsigned char>(text[place + ahead]); };
        const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) == 0xef ? 3 : 0;
        if (length == 0 || place + length > text.size())
            continue;
        const bool endsPlane = byte(length - 2) == 0xbf && byte(length - 1) >= 0xbe;
        if (endsPlane || (length == 3 && byte(1) == 0xb7 && byte(2) >= 0x90 && byte(2) <= 0xaf))
            text.replace(place, length, "?");
    }
    return text;
}

/// What ONNX calls an input, for constants whose own name says nothing.
std::string_view roleOf(const GraphNode& node, std::size_t input) {
    static const std::map<std::string_view, std::string_view> roles{
        {"BatchNormalization", " scale bias mean variance"},
        {"Clip", " min max"},
        {"Conv", " weight bias"},
        {"ConvTranspose", " weight bias"},
        {"DequantizeLinear", "weight scale zero"},
        {"Dropout", " ratio training"},
        {"Expand", " shape"},
        {"GRU", " W R bias lengths state"},
        {"Gather", "table index"},
        {"Gemm", " weight bias"},
        {"GroupNormalization", " scale bias"},
        {"InstanceNormalization", " scale bias"},
        {"LSTM", " W R bias lengths state cell"},
        {"LayerNormalization", " scale bias"},
        {"MatMul", "weight weight"},
        {"Pad", " pads value axes"},
        {"QuantizeLinear", " scale zero"},
        {"Range", "start limit step"},
        {"Reshape", " shape"},
        {"Resize", " region scales sizes"},
        {"Slice", " starts ends axes steps"},
        {"Split", " sizes"},
        {"Squeeze", " axes"},
        {"Unsqueeze", " axes"},
        {"Where", "if then else"},
    };
    const auto found = roles.find(node.op.starts_with("Reduce") ? "Squeeze" : std::string_view(node.op));
    const std::vector<std::string_view> names = found == roles.end() ? decltype(names)() : split(found->second, ' ');
    return input < names.size() ? names[input] : std::string_view();
}

std::string nameOfConstant(const GraphNode& node, std::size_t input, const OutlineValue& value) {
    const std::size_t dot = value.path.rfind('.');
    if (dot != std::string_view::npos && !parseIndex(value.path.substr(dot + 1)) && !value.path.starts_with('/')) {
        std::string_view field = value.path.substr(dot + 1);
        if (value.quantization && field.ends_with("_quantized"))
            field = field.substr(0, field.rfind('_'));
        // PyTorch's exporter calls the bias that a BatchNorm leaves behind after the weight.
        return clipped(field == "weight_bias" ? "bias" : field, longestName);
    }
    if (const std::string_view role = roleOf(node, input); !role.empty())
        return std::string(role);
    return value.weight.empty() ? "constant" : clipped(value.weight, longestName);
}

/// "x / 8" for arithmetic with one number; empty for anything else.
std::string formulaOf(const Outline& outline, const Item& item) {
    static const std::map<std::string_view, std::string_view> signs{{"Add", "+"},     {"Div", "/"},  {"Equal", "="},
                                                                    {"Greater", ">"}, {"Less", "<"}, {"Mul", "·"},
                                                                    {"Pow", "^"},     {"Sub", "−"}};
    const auto sign = signs.find(item.node->op);
    if (sign == signs.end() || item.reads.size() != 2 || item.reads[0] == noIndex || item.reads[1] == noIndex)
        return {};
    const std::optional<Tensor>& left = outline.values[item.reads[0]].constant;
    const std::optional<Tensor>& right = outline.values[item.reads[1]].constant;
    if (outline.values[item.reads[left ? 0 : 1]].quantization || left.has_value() == right.has_value() ||
        (left ? left : right)->elementCount() != 1 || (left ? left : right)->rank() > 1)
        return {};
    return fmt::format("{} {} {}", left ? describeConstant(*left) : "x", sign->second,
                       right ? describeConstant(*right) : "x");
}

/// The few attributes that a reader needs to follow the data.
std::vector<std::string> keyAttributesOf(const Item& item) {
    constexpr std::size_t mostNumbers = 6;
    std::vector<std::string> notes;
    const auto add = [&](std::string_view name, std::string_view prefix, std::string_view separator) {
        const Attribute* attribute = item.node->find(name);
        Integers numbers;
        if (const auto* several = attribute ? std::get_if<Integers>(&attribute->content) : nullptr)
            numbers = *several;
        else if (const auto* one = attribute ? std::get_if<std::int64_t>(&attribute->content) : nullptr)
            numbers = {*one};
        const bool isUniform = std::ranges::adjacent_find(numbers, std::not_equal_to()) == numbers.end();
        const bool isStep = name == "strides" || name == "dilations" || name == "group";
        if (numbers.empty() || numbers.size() > mostNumbers || (isStep && isUniform && numbers.front() == 1))
            return;
        numbers.resize(isStep && isUniform ? 1 : numbers.size());
        notes.push_back(fmt::format("{}{}", prefix, fmt::join(numbers, separator)));
    };
    if (item.family == OpFamily::Pooling)
        add("kernel_shape", "", " × ");
    add("strides", "stride ", " × ");
    add("dilations", "dilation ", " × ");
    add("group", "groups ", "");
    add("perm", "", " ");
    add("axes", "axes ", ", ");
    if (item.node->op == "Concat" || item.node->op == "Split" || item.node->op.ends_with("Softmax"))
        add("axis", "axis ", "");
    return notes;
}

void limitRows(Card& card) {
    if (card.rows.size() <= mostRows)
        return;
    const std::size_t more = card.rows.size() - (mostRows - 1);
    card.rows.resize(mostRows - 1);
    card.rows.push_back({fmt::format("and {} more", more), {}});
}

void addConstants(const Outline& outline, const Item& item, bool parametersOnly, Card& card) {
    for (std::size_t input = 0; input < item.reads.size(); ++input) {
        const OutlineValue* value = item.reads[input] == noIndex ? nullptr : &outline.values[item.reads[input]];
        if (!value || !value->constant || (parametersOnly && !isParameter(*value)))
            continue;
        const std::string codes = value->quantization ? nameOf(value->quantization->codes) + ' ' : "";
        card.rows.push_back({nameOfConstant(*item.node, input, *value),
                             codes + (isParameter(*value) || value->quantization
                                          ? clipped(formatShape(value->constant->shape()), longestTitle)
                                          : describeConstant(*value->constant))});
    }
}

void describeNode(const Outline& outline, const Item& item, bool isOpen, Card& card) {
    card.title = clipped(item.node->op, longestTitle);
    std::vector<std::string> notes = keyAttributesOf(item);
    const std::string formula = formulaOf(outline, item);
    if (formula.empty() && !isOpen)
        addConstants(outline, item, false, card);
    if (!formula.empty())
        notes.push_back(formula);
    // One short list, such as the axes of an Unsqueeze, needs no row of its own.
    if (card.rows.size() == 1 && item.parameters == 0 && notes.empty() && card.rows[0].value.size() < 12) {
        notes.push_back(card.rows[0].name + ' ' + card.rows[0].value);
        card.rows.clear();
    }
    if (!item.label.empty())
        notes.insert(notes.begin(), clipped(item.label, 28));
    if (card.opens && !isOpen)
        notes.push_back(counted(item.nodeCount - 1, "node"));
    card.note = join(notes, ", ");
}

void describeClosedBlock(const Outline& outline, Index index, bool isStack, Card& card) {
    constexpr std::size_t mostListed = 3;
    constexpr std::size_t mostWithWeights = 12;
    const Item& block = outline.items[index];
    std::map<OpFamily, float> counts;
    std::vector<std::string> operators;
    float total = 0;
    for (Index inner = index; inner < block.end; ++inner) {
        const Item& item = outline.items[inner];
        if (!item.node || item.computesShape)
            continue;
        ++counts[item.family];
        ++total;
        if (block.nodeCount <= mostListed)
            operators.push_back(clipped(item.node->op, longestName));
        if (block.nodeCount <= mostWithWeights)
            addConstants(outline, item, true, card);
    }
    for (const auto& [family, count] : counts)
        card.shares.emplace_back(family, count / total);
    card.note =
        operators.empty() || block.kind == ItemKind::Section ? counted(block.nodeCount, "node") : join(operators, ", ");
    if (block.parameters > 0 && (card.rows.empty() || card.rows.size() > 2))
        card.rows = {{isStack ? "parameters in each" : "parameters", formatCount(block.parameters)}};
}

}  // namespace

double sizeOf(Font font) {
    return font == Font::Title ? 12.5 : font == Font::Label ? 10.5 : 11;
}

bool isBold(Font font) {
    return font == Font::Title || font == Font::Badge;
}

double widthOf(std::string_view text, Font font) {
    // In hundredths of the size, from the space on.
    static constexpr std::uint8_t ascii[] = {
        25, 27, 32, 61, 57, 73, 64, 17, 35, 35, 44, 56, 22, 33, 28, 40, 57, 57, 57, 57, 57, 57, 57, 57,
        57, 57, 26, 24, 51, 56, 52, 49, 90, 67, 63, 65, 65, 57, 55, 68, 71, 28, 56, 63, 54, 88, 71, 69,
        64, 69, 62, 60, 61, 65, 65, 88, 63, 61, 60, 27, 42, 27, 43, 45, 32, 54, 56, 52, 57, 54, 36, 57,
        56, 26, 25, 52, 26, 87, 56, 57, 56, 57, 35, 52, 33, 56, 50, 74, 50, 49, 50, 34, 25, 34, 66, 57};
    int width = 0;
    for (std::size_t place = 0; place < text.size(); ++place) {
        const auto byte = static_cast<unsigned char>(text[place]);
        if (byte < 0x80)
            width += ascii[std::max<int>(byte, ' ') - ' '];
        else if (!continuesCharacter(text[place]))
            width += text.substr(place, 2) == "·" ? 28 : byte == 0xc3 ? 54 : byte <= 0xe2 ? 65 : 100;
    }
    return width * sizeOf(font) * (isBold(font) ? 0.0102 : 0.01);
}

double Card::badgeWidth() const {
    return badge.empty() ? 0 : std::ceil(widthOf(badge, Font::Badge)) + 12;
}

double Card::headerWidth() const {
    return 2 * padding + (opens ? arrowWidth : 0) + widthOf(title, Font::Title) +
           (note.empty() ? 0 : 9 + widthOf(note, Font::Note)) + (badge.empty() ? 0 : 6 + badgeWidth());
}

double Card::width() const {
    double widest = std::max(56.0, headerWidth());
    for (const Row& row : rows)
        widest = std::max(widest, 2 * padding + widthOf(row.name, Font::Note) + 14 + widthOf(row.value, Font::Note));
    return 2 * std::ceil(widest / 2);
}

double Card::height() const {
    return headerHeight + (rows.empty() ? 0 : rows.size() * rowHeight + 6) + (shares.empty() ? 0 : 8);
}

Card cardOf(const Outline& outline, Index index, bool isOpen, std::size_t stacked) {
    const Item& item = outline.items[index];
    Card card{.title = clipped(item.label, longestTitle), .opens = outline.hasChildren(index)};
    if (item.node)
        describeNode(outline, item, isOpen, card);
    else if (item.kind == ItemKind::Missing)
        card.note = "missing";
    else if (item.kind == ItemKind::Repeat)
        stacked = outline.childrenOf(index).size();
    else if (card.opens && !isOpen && item.kind != ItemKind::Shapes)
        describeClosedBlock(outline, index, stacked > 0, card);
    limitRows(card);
    if (stacked > 0)
        card.badge = "× " + formatExactCount(stacked);
    return card;
}

std::string edgeLabelOf(const Outline& outline, const ValueType& type) {
    std::string text = formatType(type);
    for (const auto& [symbol, word] : outline.shortSymbols) {
        for (std::size_t at = text.find(symbol); at != std::string::npos; at = text.find(symbol, at + word.size()))
            text.replace(at, symbol.size(), word);
    }
    return clipped(text, 52);
}

std::string describeQuantization(const Outline& outline, const Quantization& quantization) {
    const auto describe = [&](Index value, const std::string& noun) {
        const std::optional<Tensor>& tensor = outline.values[value].constant;
        if (tensor && tensor->elementCount() != 1)
            return counted(tensor->elementCount(), noun);
        return noun + ' ' + (tensor ? describeConstant(*tensor) : "?");
    };
    return fmt::format("{}, {}, {}", nameOf(quantization.codes), describe(quantization.scale, "scale"),
                       quantization.zeroPoint == noIndex ? "zero point 0"
                                                         : describe(quantization.zeroPoint, "zero point"));
}

std::string describeConstant(const Tensor& tensor) {
    constexpr std::uint64_t mostSpelledOut = 6;
    const std::uint64_t count = tensor.elementCount();
    std::string shape = clipped(formatShape(tensor.shape()), longestTitle);
    if (count > mostSpelledOut || tensor.rank() > 1 || !tensor.hasValues())
        return shape;
    const auto spelled = attempt([&] {
        std::vector<double> numbers(count);
        Scratch scratch;
        tensor.readValues(0, numbers, scratch);
        std::vector<std::string> texts;
        texts.reserve(count);
        for (const double number : numbers) {
            const bool isWhole = std::abs(number) < 1e9 && number == std::round(number);
            // Exporters write "to the end" as the largest i64.
            const bool isEnd = tensor.dtype() == DType::I64 && std::abs(number) > 9e18;
            texts.push_back(isEnd     ? (number > 0 ? "end" : "-end")
                            : isWhole ? std::to_string(static_cast<std::int64_t>(number))
                                      : formatNumber(number));
        }
        return count == 1 ? texts.front() : "[" + join(texts, ", ") + "]";
    });
    return spelled.value_or(shape);
}

std::string clipped(std::string_view text, std::size_t most) {
    constexpr std::size_t mostBytesRead = 512;
    std::string whole = text.size() <= 2 * mostBytesRead ? printable(text)
                                                         : printable(text.substr(0, mostBytesRead)) +
                                                               printable(text.substr(text.size() - mostBytesRead));
    whole = withoutNoncharacters(std::move(whole));
    if (whole.size() <= most)
        return whole;
    std::vector<std::size_t> starts;
    for (std::size_t place = 0; place < whole.size(); ++place) {
        if (!continuesCharacter(whole[place]))
            starts.push_back(place);
    }
    if (starts.size() <= most)
        return whole;
    const std::size_t head = most / 3;
    return whole.substr(0, starts[head]) + "…" + whole.substr(starts[starts.size() - (most - head - 1)]);
}

}  // namespace ember::diagram
