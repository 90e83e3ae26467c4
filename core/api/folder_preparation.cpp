#include "core/api/folder_preparation.h"

#include "core/frontends/forward_pass.h"

#include <fmt/core.h>

namespace ember {

Preparation folderPreparation(PortRequest port, Progress& progress) {
    return [port = std::move(port), &progress](Snapshot source, const Format& format,
                                               Diagnostics& losses) -> Snapshot {
        Snapshot model = inLayoutFor(std::move(source), format, port, losses, progress);
        const std::filesystem::path file = sketchBeside(model->origin.file);
        if (!format.info().holds.graph || model->graph || file.empty() || sketch::whyNoSketch(*model))
            return model;
        const Runnable runnable = withForwardPass(*model, readSketch(file), progress);
        losses.push_back({Severity::Note, fmt::format("The forward pass is that of {}.", file.string())});
        for (const std::string& note : runnable.notes)
            losses.push_back({Severity::Note, note});
        return runnable.accepted();
    };
}

}  // namespace ember
