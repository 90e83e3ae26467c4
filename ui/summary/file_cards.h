#pragma once

class QVBoxLayout;

namespace ember::ui {

class Document;

// Cards of the summary that read the model's files again, in the background, whenever it is loaded or saved.

/// Whether loading the model in Python would run code.
void addLoadedCodeCard(QVBoxLayout& column, Document& document);
/// The other models of a folder that opens as this one.
void addNeighboursCard(QVBoxLayout& column, Document& document);

}  // namespace ember::ui
