#pragma once

#include "core/base/progress.h"
#include "core/formats/file_layout.h"
#include "core/model/model.h"

#include <filesystem>

namespace ember {

enum class Precision { Half, BF16, Full, Double };

std::string_view nameOf(Precision precision);  ///< "half", "bf16", "full", "double"
std::optional<Precision> precisionNamed(std::string_view name);
DType floatTypeOf(Precision precision);

struct OpenOptions {
    /// A named file of the same model, or its Rust source, for a file that has no names.
    std::filesystem::path templateFile;
};

/// Whatever is left empty stays as it is in the model.
struct ExportOptions {
    std::string format;  ///< An id in the registry; when empty, the preset or the extension picks it.
    std::optional<Precision> precision;
    std::string preset;       ///< One of Burn's recorder presets.
    std::string burnVersion;  ///< "0.21"
    /// A file of the same model, or its Rust source, for the structure that the target needs and the model lacks.
    std::filesystem::path templateFile;
    std::string scheduler;  ///< Which of Burn's schedulers a record belongs to, as the old ones do not say.
    std::optional<std::uint64_t> shardSize;  ///< The most bytes per file, where the format can be split.
    bool acceptsLoss = false;                ///< Write in spite of any harm.
};

struct PlannedFile {
    std::filesystem::path path;
    FileLayout content;
};

/// A format's answer to an export. Files are put in place in order, so the one that refers to the others goes last.
struct WritePlan {
    std::vector<PlannedFile> files;
    Diagnostics losses;
    /// Files of the model that this one replaces, which loaders would prefer to the new ones or mix with them.
    std::vector<std::filesystem::path> superseded;
    /// Where there are several files: the last one as it would be if the others had these names.
    std::function<FileLayout(std::span<const std::string> names)> entryFor;
};

/// What a format's files can hold. The export lists whatever else the model has as lost, and dequantises it.
struct Capabilities {
    bool ids = false;
    bool scalars = false;
    bool metadata = false;
    bool graph = false;
    bool burnQuantisation = false;
};

/// Feeds the file dialogs and the command line's help.
struct FormatInfo {
    std::string id;                       ///< "burnpack"; stable, as scripts see it.
    std::string title;                    ///< "Burnpack"
    std::vector<std::string> extensions;  ///< Lower case, without the first dot, the usual one first.
    bool canWrite = false;
    Capabilities holds;
};

enum class Confidence { No, Possible, Likely, Certain };

inline constexpr std::size_t headSize = 64 << 10;
/// The first bytes of a file, by which it is recognised.
ByteSpan headOf(ByteSpan file);

struct ReadRequest {
    std::filesystem::path path;
    Bytes bytes;  ///< The whole file, already unwrapped if it was gzipped.
    OpenOptions options;
};

/// One file format. It is stateless; its failures are thrown, and the caller adds the file's name.
class Format {
public:
    virtual ~Format() = default;
    virtual FormatInfo info() const = 0;
    /// Judges by the first bytes, of which there are at most `headSize`.
    virtual Confidence probe(ByteSpan head) const = 0;
    /// Checks every range and reads no tensor data that it can point to.
    virtual Model read(const ReadRequest& request, Progress& progress) const = 0;
    /// Lays the file out without reading tensor data. The model's floats already have the precision asked for.
    virtual WritePlan plan(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                           Progress& progress) const;
    /// The file that stands for a folder, where the format keeps one model in several files; else empty.
    virtual std::filesystem::path entryPointOf(const std::filesystem::path& /*folder*/) const { return {}; }
};

}  // namespace ember
