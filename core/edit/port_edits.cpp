#include "core/edit/port_edits.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/computed.h"
#include "core/edit/port_settings.h"
#include "core/edit/scope.h"
#include "core/mapping/model_part.h"
#include "core/model/aliases.h"
#include "core/model/foreign_layout.h"
#include "core/model/role.h"
#include "core/model/scaled_tensors.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ember {
namespace {

using Type = Parameter::Type;

void addModules(const Node& node, const std::string& path, Texts& paths) {
    if (node.tensor || !holdsTensors(node))
        return;
    paths.push_back(path);
    for (const Child& child : node.children)
        addModules(*child.node, childPath(path, child.name), paths);
}

/// The user's word on each module. A key is a module's path, or else a pattern; a later one wins.
std::map<std::string, std::string> byModule(const Model& model, const TextPairs& rules) {
    Texts modules;
    if (!rules.empty())
        addModules(*model.tree, {}, modules);
    std::map<std::string, std::string> words;
    for (const auto& [key, word] : rules) {
        Texts found{key};
        if (std::ranges::count(modules, key) == 0) {
            found.clear();
            std::ranges::copy_if(modules, std::back_inserter(found),
                                 [pattern = Pattern(key)](const std::string& path) { return pattern.isFoundIn(path); });
        }
        if (found.empty())
            refuse(fmt::format("'{}' matches no module", key), "Name the module, not one of its tensors.");
        for (const std::string& path : found)
            words[path] = word;
    }
    return words;
}

decltype(PortOptions::roleOf) rolesOf(const Model& model, const Arguments& arguments) {
    std::map<std::string, std::optional<ModuleRole>> roles;
    for (const auto& [path, name] : byModule(model, arguments.pairs("modules")))
        roles[path] = roleNamed(name);
    return [roles](const std::string& path) { return roles.contains(path) ? roles.at(path) : std::nullopt; };
}

PortOptions settingsOf(const Model& model, const Arguments& arguments, const EditContext& context, Progress& progress) {
    PortOptions options{.roleOf = rolesOf(model, arguments)};
    if (arguments.text("norm_first") != "unknown")
        options.normFirst = arguments.text("norm_first") == "true";
    return withKnownSettings(std::move(options), model, arguments.has("template") ? arguments.text("template") : "",
                             context, progress);
}

/// Tied tensors under all their names, and quantised codes with their scales.
Model withWholeTensors(const Model& model) {
    Model whole = withAliasesAsTensors(model);
    if (!whole.graph)
        whole.tree = joinScales(whole.tree, whole.assets);
    return whole;
}

void portModel(Draft& draft, const Arguments& arguments) {
    Ported ported = portFor(draft.model, arguments, draft.context, draft.progress);
    draft.notes = std::move(ported.notes);
    for (const Diagnostic& guess : std::span(ported.model.guesses).subspan(draft.model.guesses.size()))
        draft.warn(guess.message);
    draft.model = std::move(ported.model);
}

/// The weights of the model that go nowhere. Its buffers, its optimizer's state and second names of a tensor do not
/// count.
Texts lostWeights(const Match& match, const NodePtr& tree) {
    std::set<const void*> used;
    const auto storageOf = [](const Tensor& tensor) {
        return tensor.hasValues() ? tensor.source()->storage().data() : nullptr;
    };
    for (const MatchRow& row : match.rows) {
        if (row.source)
            used.insert(storageOf(match.source.entries()[*row.source].tensor()));
    }
    const std::string part = modelPartOf(tree).path;
    Texts lost;
    for (const std::size_t source : match.unused) {
        const ParamEntry& entry = match.source.entries()[source];
        const void* storage = storageOf(entry.tensor());
        if (roleOf(entry.path, *entry.node) <= TensorRole::Statistic && entry.path.starts_with(part) &&
            (storage == nullptr || !used.contains(storage)))
            lost.push_back(entry.path);
    }
    return lost;
}

void report(Draft& draft, const Match& match, bool keepsUnfilled) {
    constexpr std::size_t mostNamed = 8;
    Texts unfilled;
    Texts guessed;
    for (std::size_t row = 0; row < match.rows.size(); ++row) {
        const MatchRow& filling = match.rows[row];
        const std::string& path = match.target.entries()[row].path;
        if (!filling.source)
            unfilled.push_back(filling.remark.empty() ? path : fmt::format("{} ({})", path, filling.remark));
        else if (!filling.remark.empty())
            draft.note(fmt::format("'{}' is {}.", path, filling.remark), path);
        if (filling.source && filling.by >= MatchedBy::Name && !filling.unconfirmed)
            guessed.push_back(fmt::format("{} from {} by {}", path, match.source.entries()[*filling.source].path,
                                          nameOf(filling.by)));
    }
    const Texts unused = transformed(match.unused, [&](std::size_t at) { return match.source.entries()[at].path; });
    if (!unfilled.empty() && !keepsUnfilled)
        refuse(fmt::format("nothing fills {} of the target: {}", counted(unfilled.size(), "tensor"),
                           listSome(unfilled, mostNamed)),
               (unused.empty() ? "" : "Still unused: " + listSome(unused, mostNamed) + ". ") +
                   "Pair them yourself, or ask to keep the target's values there.");
    if (!unfilled.empty())
        draft.warn(fmt::format("These keep the target's own values: {}.", listSome(unfilled, mostNamed)));
    if (const Texts lost = lostWeights(match, draft.model.tree); !lost.empty())
        draft.model.guesses.push_back(harmThat(
            fmt::format("The target has no place for these weights, so it cannot compute what the model does: {}.",
                        listSome(lost, mostNamed)),
            "Pair them, or delete them first.", Option::Pair | Option::Drop));
    else if (!unused.empty())
        draft.warn(
            fmt::format("The target has no place for these, so they are dropped: {}.", listSome(unused, mostNamed)));
    if (!guessed.empty())
        draft.warn(fmt::format("{} paired by a guess: {}.", counted(guessed.size(), "tensor is", "tensors are"),
                               listSome(guessed, mostNamed)));
}

void matchTarget(Draft& draft, const Arguments& arguments) {
    const Snapshot target = openOther(draft, arguments, arguments.text("target"));
    const Match match = matchFor(draft.model, *target, arguments, draft.context, draft.progress);
    draft.notes = match.notes;
    const std::size_t earlierGuesses = draft.model.guesses.size();
    report(draft, match, arguments.flag("keep_unfilled"));
    append(draft.model.guesses, match.guesses);

    Model filled = *target;
    filled.origin.file = draft.model.origin.file;
    filled.assets = draft.model.assets;
    filled.origin.companions = draft.model.origin.companions;
    append(filled.omissions, draft.model.omissions);
    filled.origin.fileSize = draft.model.origin.fileSize;
    append(filled.warnings, draft.model.warnings);
    Texts rounded;
    std::size_t next = 0;
    filled.tree = mapTensors(target->tree, [&](const std::string& path, const Tensor& place) {
        const std::size_t row = next++;
        if (!match.rows.at(row).source)
            return place;
        const auto witness = std::make_shared<CastWitness>();
        const Tensor source = match.tensorFor(row);
        Tensor tensor = cast(source, place.dtype(), witness);
        if (!holdsExactly(place.dtype(), source.dtype())) {
            rounded.push_back(path);
            rehearse(tensor, draft.progress);
        }
        if (witness->overflow || (witness->underflow && path.ends_with("running_var")))
            draft.model.guesses.push_back(
                harmThat(fmt::format("'{}' has values that {} {}.", path, witness->overflow ? "overflow" : "underflow",
                                     tensor.typeName()),
                         "Match to a file that was saved in a higher precision."));
        return tensor;
    });
    if (!rounded.empty())
        draft.note(fmt::format("These are rounded to the target's dtypes: {}.", listSome(rounded)));
    for (const Diagnostic& guess : std::span(draft.model.guesses).subspan(earlierGuesses))
        draft.warn(guess.message);
    append(filled.guesses, draft.model.guesses);
    draft.model = std::move(filled);
}

}  // namespace

Ported portFor(const Model& model, const Arguments& arguments, const EditContext& context, Progress& progress,
               std::optional<BurnRelease> release) {
    const Layout to = *layoutNamed(arguments.text("to"));
    if (!foreignLayoutOf(model).empty())
        refuseHarm(Diagnostics{obstacleToPort(model)});
    if (evidentLayout(model) == to && !arguments.flag("force"))
        refuse(fmt::format("the model has {}'s layout already", titleOf(to)),
               "If its names and shapes mislead, force the port.");
    PortOptions options = settingsOf(model, arguments, context, progress);
    options.to = to;
    options.closesGaps = arguments.flag("close_gaps");
    options.fuses = arguments.flag("fuse");
    options.resetsAfter = options.resetsAfter && canResetAfter(release);
    options.variantOf = [variants = byModule(model, arguments.pairs("variants"))](const std::string& path) {
        return variants.contains(path) ? variants.at(path) : std::string();
    };
    const Model whole = withWholeTensors(model);
    Ported ported = port(whole, options);
    if (const Texts codes = undecodedWeightsIn(whole.tree); !codes.empty()) {
        ported.obstacles.push_back(harmThat(
            fmt::format("These weights are quantised in a way that we cannot decode, so they cannot be ported: {}.",
                        listSome(codes)),
            "Start from the model's unquantised weights."));
        ported.model.guesses.push_back(ported.obstacles.back());
    }
    return ported;
}

Match matchFor(const Model& model, const Model& target, const Arguments& arguments, const EditContext& context,
               Progress& progress) {
    const TextPairs& pairs = arguments.pairs("pairs");
    const PortOptions settings = settingsOf(model, arguments, context, progress);
    return matchTo(withWholeTensors(model), target,
                   {.roleOf = settings.roleOf,
                    .pairs = {pairs.begin(), pairs.end()},
                    .flipped = arguments.texts("flipped"),
                    .normFirst = settings.normFirst ? settings.normFirst
                                                    : withKnownSettings({}, target, {}, context, progress).normFirst,
                    .resetsAfter = settings.resetsAfter,
                    .confirmsGuesses = arguments.flag("confirm")},
                   progress);
}

std::vector<EditKind> portEdits() {
    const Parameter modules{
        "modules", "Roles", Type::Pairs, TextPairs(), false, {}, "A module or a pattern, and its role."};
    const Parameter normFirst{"norm_first", "Transformers have norm_first", Type::Text, std::string("unknown"),
                              false,        {"unknown", "true", "false"}};
    const Parameter source{
        "template", "Rust source", Type::File, std::nullopt, true, {}, "It tells what the weights cannot."};
    return {
        {"port",
         "Port to Burn or PyTorch",
         "Transposes Linear weights, renames the fields of norms, and splits or joins attention and recurrent weights.",
         {{.name = "to", .label = "Layout", .choices = {"burn", "pytorch"}},
          modules,
          normFirst,
          source,
          {"variants", "Enum variants", Type::Pairs, TextPairs(), false, {}, "For Burn: module = Variant, one a line."},
          {"close_gaps", "Close the gaps of a Sequential", Type::Flag, true},
          {"fuse", "Use the framework's own attention and recurrent modules", Type::Flag, true},
          {"force", "Port even if it seems to have this layout", Type::Flag, false}},
         portModel,
         [](const Arguments& given) {
             return std::string(given.text("to") == "burn" ? "Port to Burn" : "Port to PyTorch");
         }},
        {"match_target",
         "Match to a Target",
         "Puts this model's values into the exact structure of a file that the destination model saved.",
         {{"target", "Target", Type::File},
          {"pairs", "Pairs", Type::Pairs, TextPairs(), false, {}, "A path of the target, and the one that fills it."},
          {"flipped", "Flipped", Type::Texts, Texts(), false, {}, "Square matrices of the target to turn round."},
          modules,
          normFirst,
          {"confirm", "The guessed pairs are right as they are listed", Type::Flag, false},
          {"keep_unfilled", "Keep the target's values where nothing fills it", Type::Flag, false},
          unsavedParameter()},
         matchTarget,
         summary("Match to {target}")},
    };
}

}  // namespace ember
