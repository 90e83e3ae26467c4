#include "core/base/text.h"
#include "core/frontends/sketch/draft_order.h"
#include "core/frontends/sketch/sketch.h"
#include "core/frontends/sketch/syntax.h"
#include "core/model/burn_release.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::sketch {
namespace {

/// What a record does not say about the convolutions at the start of a model.
struct PictureGuess {
    std::uint64_t side = 0;  ///< Of the input.
    bool padsSame = false;
    std::set<const Stage*> pooled;  ///< The convolutions after which the picture is halved.
    std::uint64_t sideAtEnd = 0;    ///< Zero where no usual choice leads to the size that the next Linear needs.
};

/// Pools after every `period`-th convolution, and after none for a period of zero.
PictureGuess tried(const std::vector<const Stage*>& convolutions, std::uint64_t side, bool padsSame,
                   std::size_t period) {
    PictureGuess guess{side, padsSame};
    for (std::size_t index = 0; index < convolutions.size(); ++index) {
        const std::uint64_t kernel = convolutions[index]->kernel.front();
        side = padsSame ? side : side >= kernel ? side - kernel + 1 : 0;
        if (period != 0 && (index + 1) % period == 0) {
            guess.pooled.insert(convolutions[index]);
            side /= 2;
        }
    }
    guess.sideAtEnd = side;
    return guess;
}

/// Tries the usual sizes, paddings and pools for one that gives `cells` positions after `convolutions`.
PictureGuess guessPicture(const std::vector<const Stage*>& convolutions, std::uint64_t cells) {
    const Stage& first = *convolutions.front();
    const bool isFlat = first.kernel.size() == 2;
    const Shape sides = isFlat && first.in == 1 ? Shape{28} : Shape{32, 64, 224, 128, 96, 256, 150, 48};
    if (isFlat && cells > 1) {
        for (const std::uint64_t side : sides) {
            for (const std::size_t period : {std::size_t{1}, convolutions.size(), std::size_t{2}, std::size_t{0}}) {
                for (const bool padsSame : {false, true}) {
                    PictureGuess guess = tried(convolutions, side, padsSame, period);
                    if (guess.sideAtEnd * guess.sideAtEnd == cells)
                        return guess;
                }
            }
        }
    }
    constexpr std::uint64_t largeKernel = 7;
    const std::uint64_t side = sides.size() == 1                               ? sides.front()
                               : isFlat && first.kernel.front() >= largeKernel ? 224
                                                                               : 64;
    return {side, tried(convolutions, side, false, 0).sideAtEnd < side / 2};
}

using Kind = Stage::Kind;

/// `reference` stands apart, so that a loop can put its variable in place of the start of it.
struct Line {
    std::string before;
    std::string guess;
    std::string reference;
    std::string after;

    bool operator==(const Line&) const = default;
    std::string code() const { return before + reference + after; }
};
using Lines = std::vector<Line>;

void append(Lines& lines, const Lines& more) {
    lines.insert(lines.end(), more.begin(), more.end());
}

void collect(const Stage& stage, std::vector<const Stage*>& modules) {
    if (stage.kind != Kind::Group && stage.kind != Kind::Tensor)
        modules.push_back(&stage);
    for (const Stage& inner : stage.stages) {
        if (!inner.isShortcut)
            collect(inner, modules);
    }
}

bool hasResiduals(const Stage& stage) {
    return stage.isResidual || std::ranges::any_of(stage.stages, hasResiduals);
}

std::uint64_t likelyHeads(std::uint64_t width) {
    if (width >= 256 && width % 64 == 0)
        return width / 64;
    return width >= 64 && width % 8 == 0 ? 8 : width >= 16 && width % 4 == 0 ? 4 : width % 2 == 0 ? 2 : 1;
}

class Drafter {
public:
    explicit Drafter(const Stage& root) : m_root(root) { collect(root, m_modules); }

    /// The inputs, the steps and the output.
    Lines body() {
        const Lines steps = linesOf(m_root);
        Lines lines = m_inputs.empty() ? Lines{{"input features: f32[batch, 1]", "the input"}} : m_inputs;
        const bool hasNorms = std::ranges::any_of(
            m_modules, [](const Stage* each) { return each->isNorm() || each->type->name.starts_with("Transformer"); });
        append(lines,
               {{}, {"", hasNorms ? "the order of the steps; epsilon=1e-5 in every norm" : "the order of the steps"}});
        append(lines, steps);
        lines.push_back({"output result = " + m_flow.name});
        return lines;
    }

private:
    struct Flow {
        std::string name = "features";
        std::uint64_t width = 0;  ///< Zero before the first step.
        std::size_t axes = 0;     ///< Between or after the batch and the width.
        bool widthIsLast = true;
        bool isEmbedded = false;
    };

    Lines linesOf(const Stage& stage) {
        if (stage.kind == Kind::Tensor)
            return {{"", fmt::format("where the tensor {} ({}) is used", stage.reference,
                                     formatShape(stage.part.tensor().shape()))}};
        if (stage.kind != Kind::Group)
            return moduleLines(stage);
        if (stage.isResidual && m_flow.width != 0)
            return residualLines(stage);
        if (stage.part.node->isList())
            return listLines(stage);
        Lines lines;
        for (const Stage& inner : stage.stages)
            append(lines, linesOf(inner));
        return lines;
    }

    /// Entries in a row that give the same lines become a loop.
    Lines listLines(const Stage& list) {
        const std::string variable = m_depth == 0 ? "block" : m_depth == 1 ? "layer" : fmt::format("layer{}", m_depth);
        std::vector<Lines> bodies;
        std::vector<Lines> general;
        ++m_depth;
        for (const Stage& entry : list.stages) {
            for (Line& line : general.emplace_back(bodies.emplace_back(linesOf(entry)))) {
                if (line.reference.starts_with(entry.reference))
                    line.reference.replace(0, entry.reference.size(), variable);
            }
        }
        --m_depth;
        Lines lines;
        for (std::size_t first = 0, end = 0; first < bodies.size(); first = end) {
            std::vector<std::string> references;
            for (; end < bodies.size() && general[end] == general[first]; ++end)
                references.push_back(list.stages[end].reference);
            if (references.size() == 1) {
                append(lines, bodies[first]);
                continue;
            }
            const std::string opening = fmt::format("for {} in ", variable);
            lines.push_back(references.size() == bodies.size()
                                ? Line{opening, "", list.reference.empty() ? "self" : list.reference, " {"}
                                : Line{opening + '[' + join(references, ", ") + "] {"});
            for (Line line : general[first]) {
                line.before.insert(0, "    ");
                lines.push_back(std::move(line));
            }
            lines.push_back({"}"});
        }
        return lines;
    }

    Lines residualLines(const Stage& block) {
        const auto shortcut = std::ranges::find_if(block.stages, &Stage::isShortcut);
        const bool widens = shortcut != block.stages.end();
        std::vector<const Stage*> main;
        collect(block, main);
        const Flow start = m_flow;
        const auto strided = std::ranges::find_if(
            main, [](const Stage* each) { return !each->kernel.empty() && each->kernel.front() > 1; });
        m_strided = widens && strided != main.end() ? *strided : nullptr;
        const bool halves = m_strided != nullptr;
        m_bare = main.empty() ? nullptr : main.back();

        Lines lines{{"skip = " + start.name}};
        for (const Stage& inner : block.stages) {
            if (!inner.isShortcut)
                append(lines, linesOf(inner));
        }
        std::vector<const Stage*> side;
        if (widens)
            collect(*shortcut, side);
        for (const Stage* each : side) {
            const bool steps = halves && each->kind == Kind::Convolution;
            lines.push_back({"skip = ", steps ? "stride" : "", each->reference, steps ? "(skip, stride=2)" : "(skip)"});
        }
        if (widens || m_flow.width == start.width)
            lines.push_back({fmt::format("x = relu({} + skip)", m_flow.name), "the sum, relu"});
        return lines;
    }

    void declareInput(const Stage& first) {
        if (first.kind == Kind::Convolution) {
            const auto end =
                std::ranges::find_if(m_modules, [](const Stage* each) { return each->kind == Kind::Linear; });
            std::vector<const Stage*> convolutions{&first};
            std::copy_if(m_modules.begin(), end, std::back_inserter(convolutions),
                         [&](const Stage* each) { return each->kind == Kind::Convolution && each != &first; });
            const bool leadsToLinear = end != m_modules.end() && convolutions.back()->out != 0 && !hasResiduals(m_root);
            m_picture = guessPicture(convolutions, leadsToLinear ? (*end)->in / convolutions.back()->out : 0);
            m_picture.padsSame |= hasResiduals(m_root);
            m_flow = {first.kernel.size() == 1 ? "signal" : "images", first.in, first.kernel.size(), false};
            m_inputs.push_back(
                {fmt::format("input {}: f32[batch, {}, {}]", m_flow.name, first.in,
                             join(std::vector(first.kernel.size(), std::to_string(m_picture.side)), ", ")),
                 "the size"});
            return;
        }
        const bool isSequence = std::ranges::count(m_modules, Kind::Sequence, &Stage::kind) > 0;
        m_flow = {"features", std::max<std::uint64_t>(first.in, 1), isSequence ? 1U : 0U};
        m_inputs.push_back(
            {fmt::format("input features: f32[batch, {}{}]", isSequence ? "length, " : "", m_flow.width), "the axes"});
    }

    Lines embeddingLines(const Stage& stage) {
        const bool isFirst = m_flow.width == 0;
        if (!isFirst && stage.out == m_flow.width && toLowerAscii(stage.part.name).find("pos") != std::string::npos)
            return {{"x = x + ", "it embeds the positions", stage.reference, "(arange(length))"}};
        const std::string input = isFirst ? "tokens" : fmt::format("tokens{}", m_inputs.size() + 1);
        m_inputs.push_back({fmt::format("input {}: i64[batch, length]", input), "the axes"});
        const bool adds = stage.out == m_flow.width;
        m_flow = {"x", adds ? stage.out : m_flow.width + stage.out, 1, true, true};
        if (isFirst)
            return {{"x = ", "an Embedding, not a Linear", stage.reference, "(tokens)"}};
        return {{adds ? "x = x + " : "x = cat([x, ", "how the embeddings are joined", stage.reference,
                 fmt::format("({}){}", input, adds ? "" : "], -1)")}};
    }

    /// The steps that bring the value into the form that `stage` takes; nothing where none do.
    std::optional<Lines> leadIn(const Stage& stage) {
        const std::string& x = m_flow.name;
        const bool wantsChannels = stage.kind == Kind::Convolution || stage.kind == Kind::ChannelNorm;
        const bool isDense = stage.kind == Kind::Linear || stage.kind == Kind::Embedding;
        if (isDense && !m_flow.widthIsLast && stage.in != 0 && stage.in % m_flow.width == 0)
            return flattening(stage.in / m_flow.width);
        const bool isGrouped = stage.kind == Kind::Convolution && stage.in != 0 && m_flow.width % stage.in == 0 &&
                               stage.out % (m_flow.width / stage.in) == 0 &&
                               !stage.type->name.starts_with("ConvTranspose");
        const bool widthFits = stage.in == 0 || stage.in == m_flow.width || isGrouped;
        const std::size_t axes = stage.kind == Kind::Convolution ? stage.kernel.size()
                                 : stage.kind == Kind::Sequence  ? 1
                                                                 : m_flow.axes;
        if (!widthFits || axes != m_flow.axes || stage.kind == Kind::Other)
            return std::nullopt;
        if (wantsChannels != m_flow.widthIsLast || m_flow.axes == 0 || stage.in == 0)
            return Lines();
        if (m_flow.axes != 1)
            return std::nullopt;
        m_flow.widthIsLast = !wantsChannels;
        return Lines{{fmt::format("x = swap_dims({}, 1, 2)", x), "the order of the axes"}};
    }

    std::optional<Lines> flattening(std::uint64_t cells) {
        const auto side = m_flow.axes == 1 ? cells : static_cast<std::uint64_t>(std::llround(std::sqrt(cells)));
        Lines lines;
        if (m_picture.sideAtEnd == 0) {
            if (m_flow.axes > 2 || (m_picture.side == 0 && cells > 1) || (m_flow.axes == 2 && side * side != cells))
                return std::nullopt;
            lines.push_back(
                {fmt::format("x = adaptive_avg_pool{}d({}, {})", m_flow.axes, m_flow.name, side), "this pool"});
        }
        lines.push_back({"x = flatten(x)"});
        m_flow = {"x", cells * m_flow.width};
        return lines;
    }

    /// Adds to `guesses` what each setting leaves open.
    std::string settingsOf(const Stage& stage, std::vector<std::string>& guesses) const {
        const std::string& type = stage.type->name;
        std::string settings;
        if (stage.kind == Kind::Convolution) {
            const bool isStem = &stage == m_modules.front() && stage.kernel.front() >= 7 && hasResiduals(m_root);
            const bool isTransposed = type.starts_with("ConvTranspose");
            settings += &stage == m_strided || isStem || isTransposed ? ", stride=2" : "";
            if (m_picture.padsSame && stage.kernel.front() > 1 && !isTransposed)
                settings += fmt::format(", padding={}", stage.kernel.front() / 2);
            if (m_flow.width != stage.in)
                settings += fmt::format(", groups={}", m_flow.width / stage.in);
            guesses.emplace_back("stride, padding");
        } else if (type == "GroupNorm") {
            settings = fmt::format(", groups={}", stage.in % 32 == 0 ? 32 : stage.in % 2 == 0 ? 2 : 1);
            guesses.emplace_back("groups");
        } else if (type.starts_with("TransformerEncoder") || type == "MultiHeadAttention") {
            const bool isEncoder = type != "MultiHeadAttention";
            settings = fmt::format(", heads={}{}", likelyHeads(stage.in), isEncoder ? ", norm_first=false" : "");
            guesses.emplace_back(isEncoder ? "heads, norm_first, no mask" : "heads, no mask");
        } else if (stage.kind == Kind::Sequence && type != "PositionWiseFeedForward") {
            guesses.emplace_back("all positions go on, not take(x, 1, -1)");
        }
        if (!stage.type->alternatives.empty() && stage.kind != Kind::Embedding)
            guesses.push_back("no " + join(stage.type->alternatives, " or "));
        return settings;
    }

    Lines moduleLines(const Stage& stage) {
        const auto place = std::ranges::find(m_modules, &stage);
        const Stage* next = place == m_modules.end() || place + 1 == m_modules.end() ? nullptr : place[1];
        const bool looksDense = m_flow.width == 0
                                    ? stage.in <= stage.out && next != nullptr && next->kind == Kind::Embedding
                                    : !m_flow.isEmbedded || stage.in == m_flow.width;
        if (stage.kind == Kind::Embedding && !looksDense)
            return embeddingLines(stage);
        if (m_flow.width == 0)
            declareInput(stage);
        const std::optional<Lines> lead = leadIn(stage);
        if (!lead)
            return {
                {"", fmt::format("where {} ({}) goes, as it does not fit here", stage.reference, stage.type->label())}};

        Lines lines = *lead;
        std::vector<std::string> guesses;
        const std::string settings = settingsOf(stage, guesses);
        if (stage.kind == Kind::Convolution || stage.kind == Kind::Linear || stage.kind == Kind::Embedding)
            m_unactivated = stage.type->name == "SwiGlu" ? nullptr : &stage;
        const bool ends = m_unactivated != nullptr && (next == nullptr || !next->isNorm() || next->in > stage.out);
        const bool activates = ends && next != nullptr && &stage != m_bare && stage.type->name != "PRelu";
        if (activates)
            guesses.emplace_back("relu");
        lines.push_back({activates ? "x = relu(" : "x = ", join(guesses, ", "), stage.reference,
                         fmt::format("({}{}){}", lines.empty() ? m_flow.name : "x", settings, activates ? ")" : "")});
        if (ends && m_picture.pooled.contains(m_unactivated))
            lines.push_back({"x = max_pool2d(x, 2, stride=2)", "this pool"});
        else if (ends && m_unactivated == m_modules.front() && m_flow.axes == 2 && m_picture.side == 224 &&
                 hasResiduals(m_root))
            lines.push_back({"x = max_pool2d(x, 3, stride=2, padding=1)", "this pool"});
        m_unactivated = ends ? nullptr : m_unactivated;
        m_flow = {"x", stage.isNorm() || stage.out == 0 ? m_flow.width : stage.out, m_flow.axes, m_flow.widthIsLast};
        return lines;
    }

    const Stage& m_root;
    std::vector<const Stage*> m_modules;  ///< In order, without those of shortcuts.
    Lines m_inputs;
    Flow m_flow;
    PictureGuess m_picture;
    const Stage* m_unactivated = nullptr;  ///< The latest layer, until its norms have passed.
    const Stage* m_strided = nullptr;
    const Stage* m_bare = nullptr;  ///< The end of a residual branch, which has no activation of its own.
    int m_depth = 0;
};

std::string textOf(const Lines& lines) {
    constexpr std::size_t widest = 36;
    std::size_t column = 0;
    for (const Line& line : lines)
        column = std::max(column, line.guess.empty() ? 0 : std::min(line.code().size(), widest));
    std::string text;
    for (const Line& line : lines) {
        const std::string code = line.code();
        if (line.guess.empty())
            text += code + '\n';
        else if (code.find_first_not_of(' ') == std::string::npos)
            text += fmt::format("{}# guess: {}\n", code, printable(line.guess));
        else
            text += fmt::format("{:<{}}  # guess: {}\n", code, column, line.guess);
    }
    return text;
}

}  // namespace

std::string draft(const Model& checkpoint, Progress& progress) {
    if (std::optional<Error> obstacle = whyNoSketch(checkpoint))
        fail(std::move(*obstacle));
    const Stage root = stagesOf(checkpoint, progress);
    const std::optional<BurnRelease> stated = checkpoint.origin.writerRelease();
    const BurnRelease release =
        std::clamp(stated.value_or(burn::lastWithRecorders), burn::oldestWritten, burn::newestKnown);

    Lines lines{{fmt::format("sketch {}", draftVersion)},
                {"burn " + release.text(), stated == release ? "" : "the release whose modules it follows"}};
    append(lines, Drafter(root).body());
    return textOf(lines);
}

}  // namespace ember::sketch
