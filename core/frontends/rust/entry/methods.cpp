#include "core/frontends/rust/entry/methods.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember::rust {
namespace {

bool isForTraining(const Item& impl) {
    const std::vector<PathSegment>& trait = impl.trait.path.segments;
    return !trait.empty() && isInWordList(trait.back().name, "TrainStep ValidStep InferenceStep Module AutodiffModule");
}

bool isModule(const KnownType& type) {
    return (type.item != nullptr && type.item->derives("Module")) || std::ranges::any_of(type.arguments, isModule);
}

bool isForwardPass(Interpreter& interpreter, const Callee& callee) {
    const Item& function = *callee.function;
    const auto isData = [&](const Type& written) {
        const KnownType type = interpreter.typeOf(written, function, callee);
        return !isModule(type) && holdsTensors(interpreter, type);
    };
    return function.name.starts_with("forward") ||
           (isData(function.type) &&
            std::ranges::any_of(std::span(function.parameters).subspan(1), isData, &Parameter::type));
}

/// Such a method needs the targets too.
bool givesLoss(const Method& method) {
    const std::vector<PathSegment>& type = method.callee.function->type.path.segments;
    return !type.empty() &&
           isInWordList(type.back().name,
                        "ClassificationOutput MultiLabelClassificationOutput RegressionOutput SequenceOutput");
}

}  // namespace

std::vector<Method> methodsOf(const Subject& subject, const Instance& instance) {
    Tracer tracer(subject.checkpoint, subject.release);
    Interpreter interpreter(subject.project, tracer, subject.progress, Interpreter::Mode::Strict);
    std::vector<Method> methods;
    for (const Item* impl : subject.project.implsOf(instance.type)) {
        for (const auto& member : impl->members) {
            if (member->form != Item::Form::Function || !member->body || !member->takesSelf() || isForTraining(*impl))
                continue;
            const Callee callee{member.get(), interpreter.typeOf(instance.model)};
            bool fits = false;
            static_cast<void>(failureOf([&] { fits = isForwardPass(interpreter, callee); }));
            if (fits)
                methods.push_back({callee});
        }
    }
    const bool allGiveLoss = std::ranges::all_of(methods, givesLoss);
    const auto counts = [&](const Method& method) { return allGiveLoss || !givesLoss(method); };
    const auto isForward = [&](const Method& method) {
        return method.callee.function->name == "forward" && counts(method);
    };
    const bool hasForward = std::ranges::any_of(methods, isForward);
    for (Method& method : methods) {
        const auto calls = [&](const Method& other) {
            return &other != &method && counts(other) && other.callee.function->mentions(method.callee.function->name);
        };
        method.isUsual = hasForward ? isForward(method) : counts(method) && std::ranges::none_of(methods, calls);
    }
    return methods;
}

}  // namespace ember::rust
