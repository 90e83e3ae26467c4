#pragma once

#include "tests/support/graphs.h"

#include <QStringEncoder>

namespace ember::test {

/// Means something to HTML, to XML, to a terminal, to a Qt menu and to a spreadsheet, and must to none of ours.
inline const std::string markedName = "<u>&m\"'\x1b[2J\r\n=1+1,\xe2\x80\xae\xef\xbf\xbf</u>";

/// A model that runs, with that in every name and value.
inline Model markedModel(double weight) {
    const std::string& name = markedName;
    GraphBuilder builder;
    builder.input(name + "x", name.substr(0, 5) + ",3")
        .weight(name + "." + name + "w", tensorOf(DType::F32, {3}, {1, weight, NAN}))
        .node("/" + name + "/a", "Mul", {name + "x", name + "." + name + "w"})
        .node(name + "y", "Relu", {"/" + name + "/a"})
        .output(name + "y");
    builder.graph.name = builder.graph.doc = builder.graph.nodes[0].doc = name;
    Model model = builder.model();
    model.metadata = {{name, scalarNode(name + std::to_string(weight))}, {"producer_name", scalarNode(name)}};
    return model;
}

/// The ways in which editors and other systems save one text, by name.
inline std::map<std::string, std::string> variantsOf(const std::string& text) {
    const QString plain = QString::fromStdString(text);
    const QString windows = QString(plain).replace("\n", "\r\n");
    const auto marked = [](const QString& content, QStringConverter::Encoding encoding) {
        return QByteArray(QStringEncoder(encoding, QStringConverter::Flag::WriteBom)(content)).toStdString();
    };
    return {{"a byte-order mark", marked(plain, QStringConverter::Utf8)},
            {"CRLF", windows.toStdString()},
            {"UTF-16LE", marked(windows, QStringConverter::Utf16LE)},
            {"UTF-16BE", marked(plain, QStringConverter::Utf16BE)},
            {"blank lines", ("\n" + QString(plain).replace("\n", "\n \n") + "\n\n").toStdString()},
            {"no last line end", plain.trimmed().toStdString()}};
}

}  // namespace ember::test
