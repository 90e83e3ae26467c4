#pragma once

#include "core/base/atomic_file.h"
#include "core/base/error.h"
#include "core/formats/format.h"

namespace ember {

struct CastWitness;

/// A conversion that is worked out and not yet carried out, so that its size and losses can be shown first.
class ExportPlan {
public:
    /// Reads next to no tensor data. A target whose name ends in ".gz" is gzipped.
    static Result<ExportPlan> make(const Model& model, const std::filesystem::path& target, ExportOptions options,
                                   Progress& progress);

    const Format& format() const { return *m_format; }
    std::vector<std::filesystem::path> files() const;
    std::uint64_t size() const;
    bool isSizeExact() const;

    /// Warnings first. Tensors that overflow or underflow are among them only after `scanValues` or `save`.
    std::vector<Loss> losses() const;
    /// Reads the tensors that are narrowed, and writes nothing.
    Result<> scanValues(Progress& progress) const;
    /// Writes every file, then puts them in place. A failure or a cancellation leaves the old ones whole. Fails
    /// with Harmful unless the options accept the harm among the losses.
    Result<> save(Replace replace, Progress& progress) const;

private:
    struct Narrowed {
        std::string path;
        Tensor tensor;
        std::shared_ptr<CastWitness> witness;
    };

    ExportPlan(const Model& model, const std::filesystem::path& target, ExportOptions options, Progress& progress);
    NodePtr withStorableTensors(const Model& model, std::optional<Precision> precision, std::vector<Loss>& losses);

    const Format* m_format;
    bool m_acceptsLoss;
    Origin m_source;
    WritePlan m_plan;
    std::vector<Narrowed> m_narrowed;
};

}  // namespace ember
