// Runs an ONNX file, so that its attributes, shapes and values reach the kernels.
#include "core/api/running/inputs.h"
#include "core/runtime/session.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

namespace ember::fuzz {
namespace {

constexpr std::uint64_t mostElements = 1 << 14;
constexpr std::uint64_t mostMemory = 4 << 20;

/// A seed holds the values of an input as a spare weight, where the fuzzer can change them.
Tensor valuesFor(const Value& input, const Graph& graph) {
    const auto given = std::ranges::find(graph.initializers, "given " + input.name, &Initializer::name);
    if (given != graph.initializers.end())
        return given->tensor;
    if (elementCount(api::concreteShapeOf(input)) > mostElements)
        fail(ErrorCode::LimitExceeded, "the input is too large to make up");
    return api::randomInput(input, 1);
}

void runOnnx(const Bytes& file) {
    const Snapshot model = test::openBytes(file, scratchFolder() / "model.onnx");
    if (!model->graph)
        return;
    // A loop may have no end by right, and the user can cancel it.
    if (file.text().find("Loop") != std::string_view::npos)
        return;
    runtime::Inputs inputs;
    for (const Value& input : model->graph->requiredInputs())
        inputs[input.name] = valuesFor(input, *model->graph);
    Progress progress;
    runtime::Session session(*model, {.fuse = file.size() % 4 != 0, .memoryLimit = mostMemory});
    for (const runtime::NamedTensor& output : session.run(inputs, progress)) {
        if (output.tensor.hasValues() && output.tensor.elementCount() <= mostElements)
            output.tensor.contiguous(progress);
    }
}

}  // namespace

Target operatorTarget() {
    return {"onnx-run", [] { return filesIn(test::fixture("operators"), {".onnx"}); }, runOnnx};
}

}  // namespace ember::fuzz
