#include "core/frontends/sketch/sketch.h"

#include "core/base/text.h"
#include "core/frontends/labels.h"
#include "core/mapping/port.h"
#include "core/model/tree.h"

#include <fmt/format.h>

namespace ember::sketch {

Model withSketch(Model checkpoint, const Compiled& compiled) {
    checkpoint.graph = compiled.graph;
    std::vector<std::string> lines;
    lines.reserve(compiled.guesses.size());
    for (const std::size_t line : compiled.guesses)
        lines.push_back(std::to_string(line));
    if (!lines.empty())
        checkpoint.guesses.push_back(
            harmThat(fmt::format("The sketch still has {} marked: on line {}. Until they are reviewed, it may compute "
                                 "something else than the model.",
                                 counted(lines.size(), "guess", "guesses"), listSome(lines, 6)),
                     "Compare each marked line with the model's forward method, and remove its '# guess' comment."));
    setLabels(checkpoint, compiled.labels);
    return checkpoint;
}

std::optional<Error> whyNoSketch(const Model& model) {
    Error error{.code = ErrorCode::Unsupported, .file = model.origin.file};
    if (!holdsTensors(*model.tree)) {
        error.cause = "the file has no tensors for a sketch to use";
    } else if (evidentLayout(model) == Layout::PyTorch) {
        error.cause = "a sketch describes Burn's modules, and these weights are laid out as PyTorch's";
        error.remedy = "Port them to Burn's layout first, or bind them to an ONNX graph.";
    }
    return error.cause.empty() ? std::nullopt : std::optional(error);
}

}  // namespace ember::sketch
