#pragma once

#include "core/base/progress.h"
#include "core/formats/file_layout.h"
#include "core/model/model.h"

#include <filesystem>
#include <map>

namespace ember {

struct ScriptModule;
/// Gives a model the graph of its TorchScript code, or else a warning that says why it cannot.
using ScriptLowering = std::function<void(Model&, const ScriptModule&, Progress&)>;

struct OpenOptions {
    /// A named file of the same model, or its Rust source, for a file that has no names.
    std::filesystem::path templateFile;
    /// Without it, only the weights of TorchScript are read.
    ScriptLowering lowerScript;
};

/// A setting of an export that only some formats have.
struct FormatSetting {
    std::string_view name;
    std::vector<std::string> choices;
};
inline constexpr auto presetSetting = "preset";
inline constexpr auto releaseSetting = "release";  ///< Of the framework that is to load the file: "0.21".
/// The learning-rate scheduler that a record belongs to, as old ones do not say.
inline constexpr auto schedulerSetting = "scheduler";

/// A format with an extension and a precision, under the name that its framework has for them.
struct Preset {
    std::string_view name;
    std::string_view format;     ///< An id in the registry.
    std::string_view extension;  ///< Empty where the user picks the name.
    Precision precision;
};

/// Whatever is left empty stays as it is in the model.
struct ExportOptions {
    std::string format;  ///< An id in the registry; when empty, the preset or the extension picks it.
    std::optional<Precision> precision;
    std::map<std::string, std::string, std::less<>> settings;  ///< By `FormatSetting::name`.
    /// A file of the same model, or its Rust source, for the structure that the target needs and the model lacks.
    std::filesystem::path templateFile;
    std::optional<std::uint64_t> shardSize;  ///< The most bytes per file, where the format can be split.
    bool acceptsLoss = false;                ///< Write in spite of any harm.

    /// Empty where it is not given.
    const std::string& setting(std::string_view name) const;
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

enum class Confidence { No, Possible, Likely, Certain };

inline constexpr std::size_t headSize = 64 << 10;
/// The first bytes of a file, by which it is recognised.
ByteSpan headOf(ByteSpan file);

struct ReadRequest {
    std::filesystem::path path;
    Bytes bytes;  ///< The whole file, already unwrapped if it was gzipped.
    OpenOptions options;
    Assets assets;  ///< The only way to the other files of the model.
    bool isPackaged = false;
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
    /// Whether this format is meant by a name whose extension another format has too.
    virtual bool claimsName(const Model& /*model*/, const std::filesystem::path& /*target*/,
                            const ExportOptions& /*options*/) const {
        return false;
    }
    virtual std::vector<FormatSetting> settings() const { return {}; }
    virtual std::vector<Preset> presets() const { return {}; }
};

}  // namespace ember
