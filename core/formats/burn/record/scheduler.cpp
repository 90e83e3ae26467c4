#include "core/formats/burn/record/scheduler.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/templates.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::burn {
namespace {

constexpr BurnRelease lastWithSettings{14};
constexpr BurnRelease firstWithStep{16};
constexpr BurnRelease firstWithComposed{19};

struct Scheduler {
    std::string_view name;
    std::string_view variant;   ///< In a composed scheduler; also the start of its type's name.
    std::string_view field;     ///< In a burnpack.
    std::size_t tupleSize = 0;  ///< Up to 0.14; zero where the record never was a tuple.
    std::size_t placeInTuple = 0;
};

constexpr std::array<Scheduler, 5> schedulers{{{"noam", "Noam", "step"},
                                               {"linear", "Linear", "remaining_iters", 3, 2},
                                               {"exponential", "Exponential", "previous_lr", 2, 0},
                                               {"cosine", "Cosine", "current_iter", 5, 4},
                                               {"step", "Step", "iter_idx"}}};
constexpr const Scheduler& noam = schedulers[0];
constexpr const Scheduler& exponential = schedulers[2];
constexpr const Scheduler& cosine = schedulers[3];
constexpr const Scheduler& stepped = schedulers[4];

template <typename Field, typename Value>
const Scheduler* schedulerWith(Field field, const Value& value) {
    const auto found = std::ranges::find(schedulers, value, field);
    return found == schedulers.end() ? nullptr : &*found;
}

/// How far one scheduler has come, which is one number.
struct Position {
    const Scheduler* scheduler = nullptr;  ///< Null for a bare count, which most of them could have left.
    NodePtr number;
};

struct Schedule {
    std::vector<Position> positions;
    bool isComposed = false;
    bool hasSettings = false;
};

bool isNumber(const Child& child) {
    return realOf(child.node.get()).has_value();
}

bool isFloat(const Node& number) {
    return std::holds_alternative<double>(*number.scalar) || std::holds_alternative<float>(*number.scalar);
}

Position barePosition(const NodePtr& number, BurnRelease release) {
    const std::optional<std::uint64_t> count = unsignedOf(number.get());
    if (isFloat(*number))
        return {&exponential, number};
    if (release <= lastWithSettings)
        return {&noam, number};
    return {!count ? &stepped : *count == UINT64_MAX ? &cosine : nullptr, number};
}

std::optional<Schedule> fromRecord(const Model& model) {
    const Node& root = *model.tree;
    const BurnRelease release = model.origin.release.value_or(lastWithRecorders);
    if (realOf(&root))
        return Schedule{{barePosition(model.tree, release)}};
    if (root.isList() && release <= lastWithSettings && !root.children.empty()) {
        const Scheduler* scheduler = schedulerWith(&Scheduler::tupleSize, root.children.size());
        if (scheduler == nullptr || !std::ranges::all_of(root.children, isNumber) || !isFloat(*root.children[0].node))
            return std::nullopt;
        return Schedule{{{scheduler, root.children[scheduler->placeInTuple].node}}, false, true};
    }
    const Node* members = root.children.size() == 1 ? root.find("schedulers") : nullptr;
    if (members == nullptr || members->children.empty())
        return std::nullopt;
    Schedule schedule{.isComposed = true};
    for (const Child& member : members->children) {
        const Scheduler* scheduler = schedulerWith(&Scheduler::variant, variantOf(member.node.get()));
        if (scheduler == nullptr || !realOf(payloadOf(member.node.get())))
            return std::nullopt;
        schedule.positions.push_back({scheduler, member.node->children.front().node});
    }
    return schedule;
}

/// Only the schedule of the one parameter group "0", since records know of no others.
std::optional<Schedule> fromBurnpack(const Model& model) {
    const Node* group = model.tree->children.size() == 1 ? model.tree->find("0") : nullptr;
    if (group == nullptr || group->children.empty())
        return std::nullopt;
    Schedule schedule{.isComposed = group->isList()};
    for (const Child& member : schedule.isComposed ? group->children : model.tree->children) {
        const Children& fields = member.node->children;
        const Scheduler* scheduler = fields.size() == 1 ? schedulerWith(&Scheduler::field, fields[0].name) : nullptr;
        if (scheduler == nullptr || !isNumber(fields[0]))
            return std::nullopt;
        schedule.positions.push_back({scheduler, fields[0].node});
    }
    return schedule;
}

std::optional<Schedule> scheduleIn(const Model& model) {
    return model.origin.format.isRecord           ? fromRecord(model)
           : model.origin.format.id == "burnpack" ? fromBurnpack(model)
                                                  : std::nullopt;
}

bool isBincode(const Model& model) {
    return model.origin.format.id == "burn-bin";
}

Schedule namedSchedule(const Model& model, const std::string& name) {
    Schedule schedule = scheduleIn(model).value();
    Position& first = schedule.positions.front();
    if (first.scheduler != nullptr || name.empty())
        return schedule;
    first.scheduler = schedulerWith(&Scheduler::name, name);
    if (first.scheduler == nullptr || first.scheduler == &exponential)
        fail(ErrorCode::InvalidArgument, fmt::format("the record is a count, which no {} scheduler saves", name),
             "Choose noam, linear, cosine or step.");
    if (first.scheduler == &stepped && isBincode(model)) {  // it was read as unsigned, and bincode folds the sign in
        first.number = scalarNode(unzigzag(unsignedOf(first.number.get()).value()));
    }
    return schedule;
}

[[noreturn]] void failUnnamed() {
    fail(ErrorCode::InvalidArgument, "the record is a bare count, and does not say which scheduler saved it",
         "Choose the scheduler: noam, linear, cosine or step.", Option::Scheduler);
}

/// The number in the type that the scheduler's record has.
NodePtr recordedNumber(const Position& position) {
    const double value = realOf(position.number.get()).value();
    if (position.scheduler == &exponential)
        return scalarNode(value);
    if (position.scheduler == &stepped && value >= INT32_MIN && value <= INT32_MAX && value == std::trunc(value))
        return scalarNode(static_cast<std::int64_t>(value));
    if (const auto count = unsignedOf(position.number.get()); count && position.scheduler != &stepped)
        return scalarNode(*count);
    if (value >= 0 && value < 0x1p53 && value == std::trunc(value) && position.scheduler != &stepped)
        return scalarNode(static_cast<std::uint64_t>(value));
    fail(ErrorCode::Corrupt, fmt::format("{} is no position of this scheduler", formatValue(*position.number)),
         "Check which scheduler saved the file.");
}

void noteDroppedSettings(const Schedule& schedule, Diagnostics& diagnostics) {
    if (schedule.hasSettings)
        diagnostics.push_back(noteThat(fmt::format("This is taken for a {} scheduler. From Burn 0.15 its record holds "
                                                   "only its progress, and its rates come from its configuration.",
                                                   schedule.positions.front().scheduler->name)));
}

Structured composedRecord(const Schedule& schedule, Schema& schema) {
    const bool hasStep = std::ranges::count(schedule.positions, &stepped, &Position::scheduler) > 0;
    if (schema.release() < firstWithComposed || hasStep)
        fail(ErrorCode::Unsupported, fmt::format("Burn {} cannot compose these schedulers", schema.release().text()),
             "Write the file for a later release.");
    std::vector<NodePtr> members = transformed(schedule.positions, [](const Position& position) {
        return variantNode(std::string(position.scheduler->variant), recordedNumber(position));
    });
    return {groupNode(NodeKind::Struct, {{"schedulers", listNode(NodeKind::Vec, std::move(members))}}),
            &schema.burnType("ComposedScheduler")};
}

}  // namespace

std::vector<std::string> schedulerNames() {
    return transformed(schedulers, [](const Scheduler& each) { return std::string(each.name); });
}

std::vector<std::string> schedulerTypes(BurnRelease release) {
    if (release <= lastWithSettings)
        return {"NoamScheduler", "OldLinearScheduler", "OldExponentialScheduler", "OldCosineScheduler"};
    return {"NoamScheduler", "ExponentialScheduler", "ComposedScheduler"};
}

Structured schedulerRecord(const Model& model, const std::string& name, Schema& schema, Needs needs,
                           Diagnostics& diagnostics) {
    const Schedule schedule = namedSchedule(model, name);
    if (schedule.isComposed)
        return composedRecord(schedule, schema);

    const Position& position = schedule.positions.front();
    const BurnRelease release = schema.release();
    if (position.scheduler == nullptr) {
        // Only the step scheduler's count is signed, which bincode spells differently.
        const BurnRelease source = model.origin.release.value_or(lastWithRecorders);
        const bool signMatters = isBincode(model) != (needs == Needs::Type) && source >= firstWithStep;
        if (signMatters || release <= lastWithSettings)
            failUnnamed();
        return {position.number, &schema.burnType("NoamScheduler")};
    }
    if (position.scheduler == &stepped && release < firstWithStep)
        fail(ErrorCode::Unsupported, fmt::format("Burn {} has no step scheduler", release.text()),
             "Write the file for 0.16 or later.");
    const std::string type = fmt::format("{}Scheduler", position.scheduler->variant);
    if (release > lastWithSettings || position.scheduler->tupleSize == 0) {
        noteDroppedSettings(schedule, diagnostics);
        return {recordedNumber(position), &schema.burnType(type)};
    }
    if (!schedule.hasSettings)
        fail(ErrorCode::Unsupported,
             fmt::format("Burn {} needs the rates and the length of a {} scheduler in its record, and the file has "
                         "only its progress",
                         release.text(), position.scheduler->name),
             "Make the scheduler from its configuration, and step it to that point.");
    return {groupNode(NodeKind::Tuple, model.tree->children), &schema.burnType("Old" + type)};
}

NodePtr schedulerScalars(const Model& model, const std::string& name, Diagnostics& diagnostics) {
    const Schedule schedule = namedSchedule(model, name);
    Children leaves;
    for (const Position& position : schedule.positions) {
        if (position.scheduler == nullptr)
            failUnnamed();
        const std::string member = schedule.isComposed ? fmt::format("{}.", leaves.size()) : "";
        const NodePtr number = recordedNumber(position);
        leaves.push_back({fmt::format("0.{}{}", member, position.scheduler->field),
                          position.scheduler == &noam ? scalarNode(realOf(number.get()).value()) : number});
    }
    noteDroppedSettings(schedule, diagnostics);
    return treeFromDottedNames(std::move(leaves));
}

}  // namespace ember::burn

bool ember::isScheduler(const Model& model) {
    return burn::scheduleIn(model).has_value();
}
