#include "core/formats/export.h"

#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/model/flat_models.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

namespace fs = std::filesystem;

void writeCsv(const Tensor& tensor, Output& output, Progress& progress) {
    const std::uint64_t columns = tensor.rank() < 2 ? 1 : tensor.shape().back();
    const std::size_t size = sizeOf(tensor.dtype());
    Scratch scratch;
    std::string text;
    for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
        const std::uint64_t count = std::min(Tensor::chunkLength, tensor.elementCount() - first);
        const ByteSpan elements = tensor.read(first, count, scratch);
        text.clear();
        for (std::uint64_t index = 0; index < count; ++index) {
            text += formatElement(tensor.dtype(), &elements[index * size]);
            text += (first + index + 1) % columns == 0 ? '\n' : ',';
        }
        output.write(text);
        progress.advance(count);
    }
    tensor.verifyUnchanged();
}

Diagnostics saveCsv(const Tensor& tensor, const fs::path& target, Replace replace, Progress& progress) {
    // Whoever reads the text will not round it to a narrow float again, so it has to be the wider value.
    const DType shown = tensor.kind() == Kind::Bool                                  ? DType::U8
                        : tensor.kind() == Kind::Float && sizeOf(tensor.dtype()) < 4 ? DType::F32
                                                                                     : tensor.dtype();
    const Tensor values = cast(tensor, shown);
    progress.begin("Writing " + target.filename().string(), values.elementCount());
    AtomicFile file(target, replace);
    writeCsv(values, file, progress);
    file.commit();
    if (tensor.rank() <= 2)
        return {};
    return {noteThat(fmt::format("The shape {} is flattened to rows of {}.", formatShape(tensor.shape()),
                                 counted(tensor.shape().back(), "value")))};
}

}  // namespace

bool isCsvName(const fs::path& target) {
    return hasExtension(target, ".csv");
}

Diagnostics exportTensor(const std::string& name, const Tensor& tensor, const fs::path& target, Replace replace,
                         Progress& progress, const ExportOptions& options) {
    return inFile(target.string(), [&] {
        if (isCsvName(target) && options.format.empty()) {
            if (options.precision || !options.setting(presetSetting).empty())
                fail(ErrorCode::InvalidArgument, "CSV holds the exact values and has no precision to choose",
                     "Leave that option out.");
            return saveCsv(tensor, target, replace, progress);
        }
        const ExportPlan plan = ExportPlan::make(modelOfOneTensor(name, tensor), target, options, progress);
        plan.save(replace, progress);
        return plan.losses();
    });
}

}  // namespace ember
