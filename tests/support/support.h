#pragma once

#include "core/formats/export.h"
#include "tests/support/locations.h"

#include <QTemporaryDir>
#include <QTest>

namespace ember::test {

/// A folder that lasts as long as the object.
class TempFolder {
public:
    std::filesystem::path path() const { return m_folder.path().toStdString(); }
    std::filesystem::path operator/(const std::string& name) const { return path() / name; }
    std::filesystem::path write(const std::string& name, std::string_view content) const;

private:
    QTemporaryDir m_folder;
};

/// Dates a file, or all below a folder, so long ago that nothing can still be writing it.
void backdate(const std::filesystem::path& path, std::chrono::seconds age = std::chrono::hours(1));
std::string readFile(const std::filesystem::path& path);

// These throw on an error, which fails the test with the error's message.
Snapshot open(const std::filesystem::path& path, const OpenOptions& options = {});
Snapshot openBytes(const Bytes& bytes, const std::filesystem::path& path, OpenOptions options = {});
/// Replaces the target, and returns the messages of the losses, a line each.
std::string save(const Model& model, const std::filesystem::path& target, const ExportOptions& options = {});

/// The error that opening these bytes gives; throws if they open.
Error errorOfReading(std::string_view bytes, const std::string& name = "model");

/// A model of tensors with dotted names.
Model modelOf(const std::vector<std::pair<std::string, Tensor>>& tensors, Layout layout = Layout::Burn);
/// Throws where there is no tensor at that path.
Tensor tensorAt(const Model& model, const std::string& path);
std::vector<std::string> pathsOf(const Model& model);
std::vector<double> valuesOf(const Tensor& tensor);
/// The values 0, 1, 2, … in that shape.
Tensor counting(const Shape& shape, DType dtype = DType::F32);

struct CliRun {
    int status;
    std::string output;
    std::string errors;
};
CliRun runCli(const std::vector<std::string>& arguments);

}  // namespace ember::test

namespace QTest {
template <>
char* toString(const std::string& text);
template <>
char* toString(const std::vector<std::string>& texts);
template <>
char* toString(const std::vector<double>& values);
}  // namespace QTest

#define QVERIFY_CONTAINS(text, part)                                                                                   \
    do {                                                                                                               \
        const std::string whole_{std::string_view(text)};                                                              \
        QVERIFY2(whole_.find(part) != std::string::npos, whole_.c_str());                                              \
    } while (false)
