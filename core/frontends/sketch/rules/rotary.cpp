// Rotary position embeddings. Frequencies are rounded to f32 where transformers rounds them, since a position of
// 100,000 multiplies their error by as much.
#include "core/base/text.h"
#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ember::sketch {
namespace {

constexpr Limit headWidth{"features in an attention head", 1 << 16};
constexpr double turn = 2 * std::numbers::pi;
constexpr std::string_view originalKey = "original_max_position_embeddings";

/// Each rope_type, with the keys that it has of its own.
constexpr std::pair<std::string_view, std::string_view> ropeTypes[] = {
    {"default", ""},
    {"linear", "factor"},
    {"dynamic", "factor"},
    {"yarn", "factor attention_factor beta_fast beta_slow mscale mscale_all_dim truncate finetuned"},
    {"longrope", "factor attention_factor short_factor long_factor"},
    {"llama3", "factor low_freq_factor high_freq_factor"},
    {"proportional", "factor"},
};
/// rope_freqs is a GGUF's tensor of divisors. The sections of M-RoPE matter only to pictures.
constexpr std::string_view commonKeys = "rope_type rope_theta partial_rotary_factor original_max_position_embeddings "
                                        "rope_freqs mrope_section mrope_interleaved";

using Floats = std::vector<float>;

/// A config's rope_parameters, or those of one type of layer.
class Parameters {
public:
    explicit Parameters(const Call& call) : m_graph(call.graph()) {
        if (const Settings* settings = call.item("parameters").as<Settings>())
            m_settings = *settings;
        else if (call.has("parameters"))
            call.refuse("parameters", "the config's rope_parameters");
        const Item stated = item("rope_type");
        m_type = stated.isNone() ? "default" : stated.as<Word>() != nullptr ? stated.as<Word>()->text : "";
        const auto* known = std::ranges::find(ropeTypes, m_type, &std::pair<std::string_view, std::string_view>::first);
        if (known == std::end(ropeTypes))
            refuse("rope_type", fmt::format("is '{}', which is not implemented", printable(shortened(m_type))));
        if (m_settings.node == nullptr)
            return;
        for (const auto& [key, node] : m_settings.node->children) {
            if (node->kind != NodeKind::None && !isInWordList(key, commonKeys) && !isInWordList(key, known->second))
                refuse(key, fmt::format("is not implemented for the rope_type '{}'", m_type));
        }
    }

    const std::string& type() const { return m_type; }
    Item item(std::string_view key) const {
        return itemOfSetting(m_settings.node != nullptr ? m_settings.node->find(key) : nullptr, std::string(key));
    }
    bool has(std::string_view key) const { return !item(key).isNone(); }
    /// Python takes 0 for absent in some places.
    bool isSet(std::string_view key) const {
        const Item value = item(key);
        return !value.isNone() && (value.as<Number>() == nullptr || value.as<Number>()->value != 0);
    }

    double positive(std::string_view key, std::optional<double> fallback = {}) const {
        if (!has(key) && !fallback)
            refuse(key, fmt::format("is missing, and the rope_type '{}' needs it", m_type));
        return has(key) ? positiveIn(item(key), key) : *fallback;
    }

    Floats divisors(std::string_view key, std::size_t count) const {
        const Item stated = item(key);
        const List* list = stated.as<List>();
        if (list == nullptr || list->items->size() != count)
            refuse(key, fmt::format("has to be a list of {}", counted(count, "number")));
        Floats values;
        for (const Item& entry : *list->items)
            values.push_back(static_cast<float>(positiveIn(entry, key)));
        return values;
    }

    double context() const {
        const Item length = m_graph.setting("max_position_embeddings");
        if (length.as<Number>() == nullptr || !(length.as<Number>()->value >= 1))
            refuse("rope_type", fmt::format("is '{}', which needs a max_position_embeddings of 1 or more", m_type));
        return length.as<Number>()->value;
    }
    double originalContext() const { return has(originalKey) ? positive(originalKey) : context(); }
    /// By how much the context was extended.
    double extension() const { return has("factor") ? positive("factor") : context() / originalContext(); }

    [[noreturn]] void refuse(std::string_view key, std::string_view problem) const {
        fail(ErrorCode::Unsupported,
             fmt::format("the config's {}.{} {}", printable(m_settings.path), printable(key), problem));
    }

private:
    double positiveIn(const Item& value, std::string_view key) const {
        const Number* number = value.as<Number>();
        if (number == nullptr || !std::isnormal(static_cast<float>(number->value)) || number->value < 0)
            refuse(key, "needs a number above 0, not " + value.describe());
        return number->value;
    }

    SketchGraph& m_graph;
    Settings m_settings{"rope_parameters"};
    std::string m_type;
};

class Rotary {
public:
    explicit Rotary(const Call& call)
        : m_call(call), m_graph(call.graph()), m_parameters(call), m_positions(call.indices("positions")),
          m_theta(m_parameters.positive("rope_theta", 1e4)), m_width(call.integer("width", 2)) {
        if (m_positions.rank() != 2)
            call.refuse("positions", "a batch of sequences");
        headWidth.check(m_width);
        const double share = m_parameters.positive("partial_rotary_factor", 1);
        const bool isProportional = m_parameters.type() == "proportional";
        if (share > 1 || (share < 1 && !isProportional && !call.flag("partial")))
            m_parameters.refuse("partial_rotary_factor",
                                fmt::format("is {}, which is not implemented here", formatExact(share)));
        const auto rotated = static_cast<std::int64_t>(static_cast<double>(m_width) * share);
        m_turning = rotated / 2;
        m_width = isProportional ? m_width : rotated;
        if (m_width % 2 != 0 || m_width == 0)
            fail(ErrorCode::Unsupported,
                 fmt::format("RoPE turns pairs, and would get {} of each head", counted(m_width, "feature")));
    }

    /// The cosines and the sines, each [batch, position, pair].
    Item tables() {
        const Wire frequencies = this->frequencies();
        const Wire angles =
            m_graph.apply("Mul", {m_graph.unsqueeze(m_graph.cast(m_positions, DType::F32), 2), frequencies});
        const auto table = [&](std::string_view op) -> Item {
            const Wire values = m_graph.apply(op, {angles});
            return m_gain == 1 ? values : m_graph.apply("Mul", {values, m_graph.scalar(m_gain)});
        };
        return listOf({table("Cos"), table("Sin")});
    }

private:
    std::int64_t pairs() const { return m_width / 2; }
    float exponent(std::int64_t pair) const { return static_cast<float>(2 * pair) / static_cast<float>(m_width); }
    /// The positions that a pair takes to turn by one radian.
    float period(std::int64_t pair) const {
        return static_cast<float>(std::pow<double, double>(static_cast<float>(m_theta), exponent(pair)));
    }

    Wire perPair(const std::function<float(std::int64_t)>& valueOf) const {
        return m_graph.constant(DType::F32, {static_cast<std::uint64_t>(pairs())}, valueOf);
    }

    Wire fixed(const std::function<float(std::int64_t)>& frequencyOf) const {
        const Floats divisors =
            m_parameters.has("rope_freqs") ? m_parameters.divisors("rope_freqs", pairs()) : Floats(pairs(), 1);
        return perPair([&](std::int64_t pair) { return frequencyOf(pair) / divisors[pair]; });
    }

    Wire frequencies() {
        const std::string& type = m_parameters.type();
        if (type == "dynamic")
            return dynamic();
        if (type == "yarn")
            return yarn();
        if (type == "longrope")
            return longRope();
        if (type == "llama3")
            return llama3();
        const auto factor =
            static_cast<float>(m_parameters.positive("factor", type == "linear" ? std::nullopt : std::optional(1.0)));
        return fixed([&](std::int64_t pair) { return pair < m_turning ? 1 / period(pair) / factor : 0; });
    }

    /// Theta grows with a sequence that is longer than the context.
    Wire dynamic() const {
        if (m_width == 2 || m_parameters.has("rope_freqs"))
            m_parameters.refuse("rope_type", "is 'dynamic', which needs more than one pair, and no rope_freqs");
        const double factor = m_parameters.positive("factor");
        const double context = m_parameters.context();
        const auto with = [&](std::string_view op, const Wire& x, double number) {
            return m_graph.apply(op, {x, m_graph.scalar(number)});
        };
        const Wire length = with("Max", m_graph.cast(m_graph.sequenceLength(m_positions), DType::F32), context);
        const Wire growth = with("Sub", with("Div", with("Mul", length, factor), context), factor - 1);
        const auto width = static_cast<double>(m_width);
        const Wire theta = with("Mul", with("Pow", growth, width / (width - 2)), m_theta);
        const Wire exponents = perPair([&](std::int64_t pair) { return exponent(pair); });
        return m_graph.apply("Reciprocal", {m_graph.apply("Pow", {theta, exponents})});
    }

    /// Fast pairs keep their frequency, slow ones are stretched, and those between are blended by their number.
    Wire yarn() {
        const double factor = m_parameters.extension();
        const auto gainFor = [&](double weight) { return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1; };
        const bool isWeighted = m_parameters.isSet("mscale") && m_parameters.isSet("mscale_all_dim");
        m_gain =
            m_parameters.positive("attention_factor", isWeighted ? gainFor(m_parameters.positive("mscale")) /
                                                                       gainFor(m_parameters.positive("mscale_all_dim"))
                                                                 : gainFor(1));
        if (m_theta <= 1)
            m_parameters.refuse("rope_theta", "has to be above 1 for the rope_type 'yarn'");
        const auto pairThatTurns = [&](std::string_view key, double usual) {
            const double turns = m_parameters.isSet(key) ? m_parameters.positive(key) : usual;
            return static_cast<double>(pairs()) * std::log(m_parameters.originalContext() / (turns * turn)) /
                   std::log(m_theta);
        };
        double first = pairThatTurns("beta_fast", 32);
        double last = pairThatTurns("beta_slow", 1);
        const Item truncates = m_parameters.item("truncate");
        if (!truncates.isNone() && truncates.as<bool>() == nullptr)
            m_parameters.refuse("truncate", "has to be true or false");
        if (truncates.isNone() || *truncates.as<bool>()) {
            first = std::floor(first);
            last = std::ceil(last);
        }
        first = std::max(first, 0.0);
        last = std::min(last, static_cast<double>(m_width - 1));
        const auto span = static_cast<float>(last == first ? 0.001 : last - first);
        return fixed([&](std::int64_t pair) {
            const float kept =
                1 - std::clamp((static_cast<float>(pair) - static_cast<float>(first)) / span, 0.0F, 1.0F);
            return 1 / (static_cast<float>(factor) * period(pair)) * (1 - kept) + 1 / period(pair) * kept;
        });
    }

    /// Each pair has one divisor within the original context, and another for a longer sequence.
    Wire longRope() {
        const double original = std::floor(m_parameters.originalContext());
        if (original < 2 || original > INT32_MAX)
            m_parameters.refuse(originalKey, "is out of range");
        const double factor = m_parameters.extension();
        m_gain = m_parameters.positive("attention_factor",
                                       factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(original)));
        if (m_call.flag("restarts"))
            m_graph.restartsAfter = static_cast<std::uint64_t>(original);
        const auto dividedBy = [&](std::string_view key) {
            const Floats divisors = m_parameters.divisors(key, pairs());
            return fixed([&](std::int64_t pair) { return 1 / (divisors[pair] * period(pair)); });
        };
        const Wire isLong =
            m_graph.apply("Greater", {m_graph.sequenceLength(m_positions), m_graph.scalar(original, DType::I64)});
        return m_graph.apply("Where", {isLong, dividedBy("long_factor"), dividedBy("short_factor")});
    }

    /// As YaRN, but the blend goes by the turns that a pair makes in the original context.
    Wire llama3() const {
        const auto factor = static_cast<float>(m_parameters.positive("factor"));
        const double fewest = m_parameters.positive("low_freq_factor");
        const double most = m_parameters.positive("high_freq_factor");
        const double original = m_parameters.originalContext();
        return fixed([&](std::int64_t pair) {
            const float frequency = 1 / period(pair);
            const float wavelength = static_cast<float>(turn) / frequency;
            if (wavelength > static_cast<float>(original / fewest))
                return frequency / factor;
            if (wavelength < static_cast<float>(original / most))
                return frequency;
            const float kept = (static_cast<float>(original) / wavelength - static_cast<float>(fewest)) /
                               static_cast<float>(most - fewest);
            return (1 - kept) * frequency / factor + kept * frequency;
        });
    }

    const Call& m_call;
    SketchGraph& m_graph;
    Parameters m_parameters;
    Wire m_positions;
    double m_theta;
    std::int64_t m_width;        ///< The features of a head that the tables cover.
    std::int64_t m_turning = 0;  ///< The pairs among them whose frequency is not zero.
    double m_gain = 1;           ///< transformers' attention_factor.
};

Item rope(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", 3);
    Wires inputs{x};
    for (const Item& table : call.list("angles")) {
        if (const Wire* wire = table.as<Wire>(); wire != nullptr && wire->rank() == 3 && wire->dim(2).number())
            inputs.push_back(*wire);
    }
    if (inputs.size() != 3 || call.list("angles").size() != 2)
        call.refuse("angles", "what rotary gives");
    const std::int64_t heads = call.integer("heads", 1);
    const std::int64_t features = x.dim(2).number().value_or(0);
    const std::int64_t rotated = 2 * inputs[1].dim(2).number().value_or(0);
    if (features % heads != 0 || features / heads < rotated)
        call.refuse("x",
                    fmt::format("a last axis of {}, with {} features or more each", counted(heads, "head"), rotated));
    // The operator does not broadcast the tables of `positions` over a batch.
    for (Wire& table : std::span(inputs).subspan(1)) {
        if (table.dim(0).is(1) && !x.dim(0).is(1))
            table = graph.apply("Expand", {table, graph.sizes({graph.size(x, 0), wholeNumber(1), wholeNumber(1)})});
    }
    AttributeList attributes{{"num_heads", heads}};
    if (rotated < features / heads)
        attributes.push_back({"rotary_embedding_dim", rotated});
    return graph.apply("RotaryEmbedding", inputs, std::move(attributes));
}

}  // namespace

Rules rotaryFunctions() {
    return {
        {"rotary", "positions, width, parameters=none, partial=false, restarts=false",
         "The angles of RoPE for heads of that width, by the config's rope_parameters",
         [](Call& call) { return Rotary(call).tables(); }},
        {"rope", "x, angles, heads", "Turns each head's first half against its second by those angles", rope},
    };
}

}  // namespace ember::sketch
