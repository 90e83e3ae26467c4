// Reads tests/fixtures/goldens, whose README explains the files. Nothing here uses core, so that no change to core can
// alter both a result and the way it is judged.
#pragma once

#include "tests/support/locations.h"
#include "tests/support/programs.h"

#include <QFile>
#include <QFloat16>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QProcess>
#include <QTemporaryDir>
#include <QTest>
#include <QtEndian>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

namespace ember::test::goldens {

[[noreturn]] inline void stop(const QString& reason) {
    throw std::runtime_error(reason.toStdString());
}

inline QString inRepository(const QString& relative) {
    return QString::fromStdString(sourceFile(relative.toStdString()).string());
}

inline QByteArray contentOf(const QString& path) {
    QFile file(path);
    if (!file.open(QIODevice::ReadOnly))
        stop("cannot read " + path);
    return file.readAll();
}

inline void writeFile(const QString& path, const QByteArray& content) {
    QFile file(path);
    if (!file.open(QIODevice::WriteOnly) || file.write(content) != content.size())
        stop("cannot write " + path);
}

inline QStringList stringsOf(const QJsonValue& list) {
    return list.toVariant().toStringList();
}

/// Runs the program in the repository's root, and returns what it prints as JSON. Throws on another exit status.
inline QJsonObject cli(const QStringList& arguments, int status = 0) {
    QProcess process;
    process.setWorkingDirectory(inRepository({}));
    startCli(process, arguments + QStringList{"--json"});
    const bool ended = process.waitForFinished(-1) && process.exitStatus() == QProcess::NormalExit;
    const QByteArray output = process.readAllStandardOutput();
    if (!ended || process.exitCode() != status)
        stop(QString("`%1` ended with %2: %3")
                 .arg(arguments.mid(0, 2).join(' '), ended ? QString::number(process.exitCode()) : "a crash",
                      process.readAllStandardError() + output));
    return QJsonDocument::fromJson(output).object();
}

struct Array {
    QString dtype;  ///< As safetensors names it.
    QJsonArray shape;
    QByteArray bytes;

    QString type() const { return dtype + QJsonDocument(shape).toJson(QJsonDocument::Compact); }

    /// Empty for integers and bools.
    std::vector<double> floats() const {
        if (dtype == "F16")
            return valuesAs<qfloat16>();
        if (dtype == "F32")
            return valuesAs<float>();
        return dtype == "F64" ? valuesAs<double>() : std::vector<double>();
    }

    template <typename Element>
    std::vector<double> valuesAs() const {
        const auto* first = reinterpret_cast<const Element*>(bytes.constData());
        return {first, first + bytes.size() / sizeof(Element)};
    }
};
using Arrays = std::map<QString, Array>;

inline Arrays readSafetensors(const QString& path) {
    const QByteArray file = contentOf(path);
    const auto headerSize = qFromLittleEndian<qint64>(file.constData());
    QJsonObject header = QJsonDocument::fromJson(file.mid(8, headerSize)).object();
    header.remove("__metadata__");
    Arrays arrays;
    for (const QString& name : header.keys()) {
        const QJsonValue entry = header.value(name);
        const qint64 start = entry["data_offsets"][0].toInteger();
        arrays[name] = {entry["dtype"].toString(), entry["shape"].toArray(),
                        file.mid(8 + headerSize + start, entry["data_offsets"][1].toInteger() - start)};
    }
    return arrays;
}

inline void writeSafetensors(const QString& path, const Arrays& arrays) {
    QJsonObject entries;
    QByteArray data;
    for (const auto& [name, array] : arrays) {
        const QJsonArray offsets{data.size(), data.size() + array.bytes.size()};
        entries[name] = QJsonObject{{"dtype", array.dtype}, {"shape", array.shape}, {"data_offsets", offsets}};
        data += array.bytes;
    }
    const QByteArray header = QJsonDocument(entries).toJson(QJsonDocument::Compact);
    QByteArray size(8, 0);
    qToLittleEndian<qint64>(header.size(), size.data());
    writeFile(path, size + header + data);
}

/// The tensors of a file in any format, as they are stored.
inline Arrays tensorsIn(const QString& path) {
    const QTemporaryDir folder;
    const QString copy = folder.filePath("copy.safetensors");
    cli({"convert", path, copy, "--layout", "keep", "--accept-loss"});
    return readSafetensors(copy);
}

/// Floats may differ by a share of the tensor's largest magnitude, as in tests/interop/running.py. Empty if they agree.
inline QString mismatchOf(const Array& actual, const Array& expected) {
    if (actual.type() != expected.type())
        return actual.type() + " instead of " + expected.type();
    const std::vector<double> ours = actual.floats();
    const std::vector<double> theirs = expected.floats();
    if (theirs.empty())
        return actual.bytes == expected.bytes ? "" : "other values";
    double largest = 1e-2;
    for (const double value : theirs)
        largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    const double slack = (expected.dtype == "F16" ? 0x1p-8 : 1e-4) * largest;
    for (std::size_t index = 0; index < theirs.size(); ++index) {
        const bool bothNan = std::isnan(ours[index]) && std::isnan(theirs[index]);
        if (ours[index] != theirs[index] && !bothNan && !(std::abs(ours[index] - theirs[index]) <= slack))
            return QString("element %1 is %2 instead of %3").arg(index).arg(ours[index]).arg(theirs[index]);
    }
    return {};
}

/// A line for each tensor that is missing, left over or different.
inline QString mismatchesOf(const Arrays& actual, const Arrays& expected) {
    QString lines;
    for (const auto& [name, array] : expected) {
        const QString mismatch = actual.contains(name) ? mismatchOf(actual.at(name), array) : "missing";
        if (!mismatch.isEmpty())
            lines += '\n' + name + ": " + mismatch;
    }
    for (const auto& [name, array] : actual) {
        if (!expected.contains(name))
            lines += '\n' + name + ": not expected";
    }
    return lines;
}

/// One folder of goldens.
class Suite {
public:
    explicit Suite(const QString& name) : m_folder(inRepository("tests/fixtures/goldens/" + name + '/')) {}

    QByteArray file(const QString& name) const { return contentOf(m_folder + name); }

    /// Reads the suite, and adds a row for each case that has `key`.
    void addRows(const QString& key) {
        const QJsonObject cases = QJsonDocument::fromJson(file("cases.json")).object();
        m_tensors = readSafetensors(m_folder + "tensors.safetensors");
        QTest::addColumn<QJsonValue>("golden");
        int rows = 0;
        for (const QString& name : cases.keys()) {
            if (cases[name].toObject().contains(key)) {
                QTest::newRow(qPrintable(name)) << cases[name];
                ++rows;
            }
        }
        QVERIFY(rows > 0);
    }

    /// The tensors of the current row, or of a group below it such as "0/in/".
    Arrays tensors(const QString& group = {}) const {
        const QString prefix = QString(QTest::currentDataTag()) + '/' + group;
        Arrays found;
        for (auto each = m_tensors.lower_bound(prefix); each != m_tensors.end() && each->first.startsWith(prefix);
             ++each)
            found[each->first.mid(prefix.size())] = each->second;
        return found;
    }

private:
    QString m_folder;
    Arrays m_tensors;
};

/// Qt Test ends the whole program at an exception, and the other rows should still be judged.
template <typename Check>
void failOnError(const Check& check) {
    try {
        check();
    } catch (const std::runtime_error& error) {
        QFAIL(error.what());
    }
}

}  // namespace ember::test::goldens

#define QVERIFY_AGREES(actual, expected)                                                                               \
    do {                                                                                                               \
        const QString mismatches_ = ember::test::goldens::mismatchesOf(actual, expected);                              \
        QVERIFY2(mismatches_.isEmpty(), qPrintable(mismatches_));                                                      \
    } while (false)
