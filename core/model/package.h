#pragma once

#include "core/model/manifest/manifest.h"
#include "core/model/model.h"

namespace ember {

inline constexpr auto manifestPath = "carton.toml";
inline constexpr auto indexPath = "tensor_data/index.toml";

struct PackagedFile {
    std::optional<Bytes> content;   ///< Absent where it is missing, damaged, or linked and not at hand.
    std::string hash;               ///< As MANIFEST lists it; empty where it does not, or the file has been changed.
    std::vector<std::string> urls;  ///< From LINKS, for a file that is left out of the archive.
    std::string symlink;            ///< The path that it stands for.
    std::string fault;              ///< Why there is no content, as a lower-case clause.
    bool isUnlisted = false;        ///< The package has a MANIFEST, and this file is not in it.
};
/// By path, without MANIFEST and LINKS.
using PackageFiles = std::map<std::string, PackagedFile, std::less<>>;

/// What a test or an example refers to.
struct PackageDatum {
    std::string dtype;  ///< In Carton's spelling, "nested" included; empty for a media file.
    Shape shape;
    std::optional<Tensor> tensor;
    std::vector<std::string> strings;
    std::vector<PackageDatum> inner;
    Bytes media;

    std::string summary() const;  ///< "float32 1 × 10", "a file of 2.1 KiB"
    std::string glimpse() const;  ///< The first few values.
};
using PackageData = std::vector<std::pair<std::string, PackageDatum>>;

/// What a package holds besides its model: a manifest, with self-tests and examples, and files.
struct Package {
    Manifest manifest;
    PackageFiles files;
    std::string modelHash;           ///< The SHA-256 of MANIFEST; empty without one, or once anything is changed.
    std::vector<std::string> flaws;  ///< Of MANIFEST's form; whole sentences.
    Snapshot inner;                  ///< The model as it was read; null where there is none that we can read.
    std::string modelPath;           ///< Its file. Empty where it has yet to be written.
    std::string whyNoModel;          ///< A lower-case clause.
    /// Set by the reader of a package that may have linked files; see `withLinkedFiles`.
    std::function<Model(const Model&, const std::filesystem::path&, Progress&)> relink;

    /// Fails with the reason where a reference leads nowhere, or to bytes that do not fit their entry in the index.
    PackageDatum resolve(std::string_view reference) const;
    PackageData resolve(const References& references) const;
    /// What the package calls an input or an output of its graph.
    std::string inputNameFor(const std::string& value) const;
    std::string outputNameFor(const std::string& value) const;
    /// The lines of misc/labels.txt, which by our own convention name the classes; none without it.
    std::vector<std::string> labels() const;
    /// The names in the index of tensors.
    std::vector<std::string> tensorNames() const;
    /// Fails with the reason where there is no such file, or its content is not at hand.
    const Bytes& contentOf(std::string_view path) const;

    void setFile(const std::string& path, Bytes content);
    void setManifest(Manifest changed);
    /// Adds it to the index, and gives its reference. Fails for a dtype that Carton lacks.
    std::string addTensor(const Tensor& tensor, Progress& progress);
    /// Adds it to the end of the manifest. `table` is "self_test" or "example".
    void addCase(std::string_view table, const PackageCase& added);
};

/// A new package around the model. `toml` may lack the version, the runner and the specs, which are then taken from
/// the graph; `notes` says where they cannot be.
Package newPackage(const Model& model, std::string toml, Diagnostics& notes);
/// The model with those of its package's linked files that are in or below `folder`, under any name. They are known
/// by their hashes; nothing is fetched.
Model withLinkedFiles(const Model& model, const std::filesystem::path& folder, Progress& progress);
/// The model without its package, and with the format of its own file.
Model unpackaged(Model model);
/// Whether the model differs from the file that its package holds.
bool isModelEdited(const Model& model, const Package& package);
/// Relative, with "/" between names, none of which is empty, "." or "..".
bool isPackagePath(std::string_view path);

}  // namespace ember
