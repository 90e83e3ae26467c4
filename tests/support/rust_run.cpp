#include "tests/support/rust_run.h"

#include "core/base/transformed.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ember::test {
namespace {

rust::ProjectPtr projectOf(std::string source, BurnRelease release) {
    std::vector<rust::SourceFile> files;
    files.emplace_back("main.rs", std::move(source));
    rust::ProjectPtr project = rust::Project::fromTexts(std::move(files), release);
    if (!project->gaps().empty())
        fail(project->gaps().front());
    return project;
}

Model withTree(Model checkpoint) {
    if (checkpoint.tree == nullptr)
        checkpoint.tree = std::make_shared<const Node>();
    return checkpoint;
}

std::string shownObject(const rust::Object& object) {
    const std::string& name = object.variant != nullptr ? object.variant->name : object.type->name;
    std::vector<std::string> fields = transformed(object.fields, shown);
    if (fields.empty())
        return name;
    if (object.declared().front().name == "0")
        return fmt::format("{}({})", name, fmt::join(fields, ", "));
    for (std::size_t index = 0; index < fields.size(); ++index)
        fields[index] = object.declared()[index].name + ": " + fields[index];
    return fmt::format("{} {{ {} }}", name, fmt::join(fields, ", "));
}

}  // namespace

RustRun::RustRun(std::string source) : RustRun(std::move(source), {}) {}

RustRun::RustRun(std::string source, Options options)
    : checkpoint(withTree(std::move(options.checkpoint))), project(projectOf(std::move(source), options.release)),
      tracer(checkpoint, options.release),
      interpreter(*project, tracer, progress, options.mode, std::move(options.observer)) {}

const rust::Item& RustRun::item(std::string_view name) const {
    for (const rust::Item* each : project->items()) {
        if (each->name == name)
            return *each;
    }
    fail(ErrorCode::NotFound, fmt::format("the source has no '{}'", name));
}

rust::Value RustRun::call(std::string_view function, rust::Values arguments) {
    return interpreter.call(rust::Callee{&item(function)}, std::move(arguments));
}

rust::Value RustRun::input(const std::string& name, const SymbolicShape& shape) {
    tracer.isConstructing = false;
    return rust::tensorValue(tracer.input(name, DType::F32, shape));
}

std::string shown(const rust::Value& value) {
    if (value.integer() != nullptr)
        return std::to_string(value.integer()->value);
    if (value.real() != nullptr)
        return fmt::format("{}", value.real()->value);
    if (value.object() != nullptr)
        return shownObject(*value.object());
    if (const rust::Values* items = value.items()) {
        const std::string inner = fmt::format("{}", fmt::join(transformed(*items, shown), ", "));
        return std::get<rust::Sequence>(value.plain()).isTuple ? "(" + inner + ")" : "[" + inner + "]";
    }
    return value.unknown() != nullptr ? "?" : value.describe();
}

}  // namespace ember::test
