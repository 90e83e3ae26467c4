#include "tests/support/support.h"

#include "core/api/open.h"
#include "core/base/platform/file_system.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/platform/process.h"
#include "core/base/text.h"
#include "core/formats/open.h"
#include "core/frontends/torchscript/torchscript.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/programs.h"

#include <fstream>
#include <numeric>

namespace ember::test {

namespace fs = std::filesystem;

// Qt's macros write each test's main.
Q_CONSTRUCTOR_FUNCTION(prepareProcess)

namespace {

/// No test may fill the user's cache, or find there what an older build has measured.
void useOwnCache() {
    static const QTemporaryDir cache;
    qputenv("XDG_CACHE_HOME", cache.path().toUtf8());
    qputenv("LOCALAPPDATA", cache.path().toUtf8());
    // Nor may one that tries every command change the user's applications menu.
    qputenv("XDG_DATA_HOME", cache.filePath("data").toUtf8());
}
Q_CONSTRUCTOR_FUNCTION(useOwnCache)

}  // namespace

fs::path TempFolder::write(const std::string& name, std::string_view content) const {
    fs::path file = *this / name;
    fs::create_directories(file.parent_path());
    letGoOfMappedFiles();
    std::ofstream(file, std::ios::binary) << content;
    return file;
}

void backdate(const fs::path& path, std::chrono::seconds age) {
    letGoOfMappedFiles();
    const fs::file_time_type time = fs::file_time_type::clock::now() - age;
    const auto date = [time](const fs::path& entry) {
        std::error_code error;
        if (setModified(entry, time, error); error)
            throw fs::filesystem_error("cannot backdate", entry, error);
    };
    if (fs::is_directory(path))
        std::ranges::for_each(fs::recursive_directory_iterator(path), date);
    date(path);
}

std::string readFile(const fs::path& path) {
    return std::string(mapFile(path).text());
}

Snapshot open(const fs::path& path, const OpenOptions& options) {
    Progress progress;
    return api::openModel(path, progress, options);
}

Snapshot openBytes(const Bytes& bytes, const fs::path& path, OpenOptions options) {
    Progress progress;
    options.lowerScript = lowerTorchScript;
    return readModel(bytes, path, progress, options);
}

std::string save(const Model& model, const fs::path& target, const ExportOptions& options) {
    Progress progress;
    const ExportPlan plan = ExportPlan::make(model, target, options, progress);
    plan.save(Replace::Yes, progress);
    std::string messages;
    for (const Diagnostic& loss : plan.losses())
        messages += loss.message + "\n";
    return messages;
}

Error errorOfReading(std::string_view bytes, const std::string& name) {
    const Result<Snapshot> model = attempt([&] { return openBytes(Bytes::copyOf(asBytes(bytes)), name); });
    if (model)
        fail(ErrorCode::Internal, "the bytes opened, though they should not");
    return model.error();
}

Model modelOf(const std::vector<std::pair<std::string, Tensor>>& tensors, Layout layout) {
    Children leaves;
    for (const auto& [path, tensor] : tensors)
        leaves.push_back({path, paramNode(tensor)});
    return {.tree = treeFromDottedNames(std::move(leaves)), .layout = layout};
}

Tensor tensorAt(const Model& model, const std::string& path) {
    for (const Child& leaf : tensorsOf(model.tree)) {
        if (leaf.name == path)
            return *leaf.node->tensor;
    }
    fail(ErrorCode::NotFound, "there is no tensor '" + path + "' among " + listSome(pathsOf(model), 20));
}

std::vector<std::string> pathsOf(const Model& model) {
    std::vector<std::string> paths;
    for (const Child& leaf : tensorsOf(model.tree))
        paths.push_back(leaf.name);
    return paths;
}

std::vector<double> valuesOf(const Tensor& tensor) {
    std::vector<double> values(tensor.elementCount());
    Scratch scratch;
    tensor.readValues(0, values, scratch);
    return values;
}

Tensor counting(const Shape& shape, DType dtype) {
    std::vector<double> values(elementCount(shape));
    std::iota(values.begin(), values.end(), 0);
    return tensorOf(dtype, shape, values);
}

CliRun runCli(const std::vector<std::string>& arguments) {
    QStringList list;
    for (const std::string& argument : arguments)
        list.append(QString::fromStdString(argument));
    letGoOfMappedFiles();
    QProcess process;
    startCli(process, list);
    if (!process.waitForFinished(-1) || process.exitStatus() != QProcess::NormalExit)
        fail(ErrorCode::Internal, "emberscope-cli crashed or did not start");
    return {process.exitCode(), process.readAllStandardOutput().toStdString(),
            process.readAllStandardError().toStdString()};
}

}  // namespace ember::test

namespace QTest {

template <>
char* toString(const std::string& text) {
    return qstrdup(ember::printable(text).c_str());
}

template <>
char* toString(const std::vector<std::string>& texts) {
    return toString(ember::join(texts, ", "));
}

template <>
char* toString(const std::vector<double>& values) {
    std::vector<std::string> texts;
    texts.reserve(values.size());
    for (const double value : values)
        texts.push_back(ember::formatExact(value));
    return toString(ember::listSome(texts, 24));
}

}  // namespace QTest
