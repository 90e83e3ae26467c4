#include "core/frontends/sketch/draft_order.h"

#include "core/base/text.h"
#include "core/frontends/sketch/tokens.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::sketch {
namespace {

using Kind = Stage::Kind;

bool namesShortcut(std::string_view name) {
    constexpr std::string_view names[] = {"downsample", "shortcut", "skip", "residual", "skip_connection"};
    return std::ranges::count(names, name) > 0;
}

std::string referenceTo(const std::string& owner, const std::string& name) {
    if (isPlainName(name) && owner.empty())
        return name;
    const std::string start = owner.empty() ? "self" : owner;
    return isPlainName(name) || parseIndex(name) ? start + '.' + name : start + '[' + inQuotes(name) + ']';
}

void measure(Stage& stage) {
    const std::string& type = stage.type->name;
    const Part module = stage.part.unwrapped();
    const Children tensors = tensorsOf(NodePtr(NodePtr(), module.node));
    const auto matrix = std::ranges::find_if(tensors, [](const Child& each) { return each.node->tensor->rank() > 1; });
    const Shape& shape = (matrix != tensors.end() ? *matrix : tensors.front()).node->tensor->shape();
    stage.kind = Kind::Other;
    if (shape.empty())
        return;
    stage.in = shape.front();
    stage.out = shape.back();
    if (type == "Embedding" || type == "Linear" || type == "SwiGlu") {
        stage.kind = type == "Embedding" ? Kind::Embedding : Kind::Linear;
        if (stage.type->summary.ends_with("column layout"))
            std::swap(stage.in, stage.out);
    } else if (type.starts_with("Conv")) {
        stage.kind = Kind::Convolution;
        stage.in = shape[type.starts_with("ConvTranspose") ? 0 : 1];
        stage.out = shape[type.starts_with("ConvTranspose") ? 1 : 0];
        stage.kernel.assign(shape.begin() + 2, shape.end());
    } else if (type.ends_with("Norm") || type == "PRelu") {
        stage.kind = type == "LayerNorm" || type == "RmsNorm" ? Kind::FeatureNorm : Kind::ChannelNorm;
        stage.in = stage.out = type == "PRelu" && stage.in == 1 ? 0 : stage.in;
    } else if (type.ends_with("Lstm") || type.ends_with("Gru") || type.ends_with("Rnn")) {
        stage.kind = Kind::Sequence;
        const Part cell = type.starts_with("Bi") ? module / "forward" : module;
        const Shape& weight = (cell.parts().front() / "input_transform" / "weight").tensor().shape();
        stage.in = weight.at(0);
        stage.out = weight.at(1) * (type.starts_with("Bi") ? 2 : 1);
    } else if (type.starts_with("TransformerEncoder") || type == "MultiHeadAttention" ||
               type == "PositionWiseFeedForward") {
        stage.kind = Kind::Sequence;
        stage.in = stage.out = *std::ranges::min_element(shape);
    }
}

const Stage* firstOf(const Stage* stage) {
    return stage->stages.empty() ? stage : firstOf(&stage->stages.front());
}

class Arranger {
public:
    explicit Arranger(Progress& progress) : m_progress(progress) {}

    Stage survey(const Part& part, std::string reference) {
        m_progress.checkCancelled();
        Stage stage{.part = part, .reference = std::move(reference), .type = part.unwrapped().type()};
        if (part.node->tensor) {
            stage.kind = Kind::Tensor;
        } else if (stage.type) {
            measure(stage);
        } else {
            for (const Part& inner : part.parts()) {
                stage.stages.push_back(survey(inner, referenceTo(stage.reference, inner.name)));
                stage.stages.back().isShortcut = namesShortcut(inner.name) && part.parts().size() > 1;
            }
            if (std::ranges::any_of(part.node->children, namesShortcut, &Child::name))
                m_residualKinds.insert(kindOf(stage));
        }
        return stage;
    }

    /// Fields keep their order, except where a later one fits what has come so far and the next does not.
    void arrange(Stage& group) {
        constexpr std::size_t mostReordered = 200;
        group.isResidual =
            !group.stages.empty() && !group.part.node->isList() && m_residualKinds.contains(kindOf(group));
        std::ranges::stable_partition(group.stages, [](const Stage& stage) { return !stage.isShortcut; });
        const bool reorders = !group.part.node->isList() && group.stages.size() <= mostReordered;
        for (auto next = group.stages.begin(); next != group.stages.end(); ++next) {
            const std::string_view number = next == group.stages.begin() ? "" : digitsAtEnd(std::prev(next)->part.name);
            const auto fits = [&](const Stage& stage) { return !stage.isShortcut && takes(*firstOf(&stage)); };
            const auto belongs = [&](const Stage& stage) {
                return stage.isNorm() && fits(stage) && !number.empty() && digitsAtEnd(stage.part.name) == number;
            };
            if (reorders) {
                auto chosen = std::find_if(next, group.stages.end(), belongs);
                chosen = chosen != group.stages.end() ? chosen : std::find_if(next, group.stages.end(), fits);
                if (chosen != group.stages.end())
                    std::rotate(next, chosen, chosen + 1);
            }
            if (next->isShortcut)
                break;
            if (next->kind == Kind::Group) {
                arrange(*next);
            } else if (next->out != 0 && !next->isNorm()) {
                m_width =
                    next->out +
                    (next->kind == Kind::Embedding && m_last == Kind::Embedding && next->out != m_width ? m_width : 0);
                m_last = next->kind;
            }
        }
    }

private:
    /// Blocks with the same fields are of one Rust type, though only some of them have a shortcut.
    static std::string kindOf(const Stage& group) {
        std::string fields;
        for (const Stage& stage : group.stages)
            fields += stage.isShortcut ? "" : stage.part.name + ' ';
        return fields;
    }

    bool takes(const Stage& stage) const {
        if (m_width == 0)
            return !stage.isNorm() && stage.kind != Kind::Tensor;
        if (stage.kind == Kind::Embedding && m_last == Kind::Embedding)
            return true;
        const bool flattens =
            m_last == Kind::Convolution && (stage.kind == Kind::Linear || stage.kind == Kind::Embedding);
        const bool isDepthwise = stage.kind == Kind::Convolution && stage.in == 1 && stage.out == m_width;
        return stage.in == 0 || stage.in == m_width || isDepthwise || (flattens && stage.in % m_width == 0);
    }

    Progress& m_progress;
    std::set<std::string> m_residualKinds;
    std::uint64_t m_width = 0;
    Kind m_last = Kind::Group;
};

}  // namespace

Stage stagesOf(const Model& checkpoint, Progress& progress) {
    Arranger arranger(progress);
    Stage root = arranger.survey({"", checkpoint.tree.get()}, "");
    if (root.kind != Kind::Group)
        root.reference = "self";
    arranger.arrange(root);
    return root;
}

}  // namespace ember::sketch
