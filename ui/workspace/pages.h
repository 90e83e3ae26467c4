#pragma once

#include <QString>

#include <span>

class QWidget;

namespace ember::ui {

class Document;
class Workspace;

/// One kind of view of a document. The workspace's tabs and the View menu both follow from these.
struct PageKind {
    enum class State { Hidden, Disabled, Enabled };
    enum Trait : unsigned {
        Eager = 1,       ///< Made as soon as it is enabled, and not when it is first shown.
        OpensFirst = 2,  ///< In front when the model opens. Of several, the last one is.
        Wide = 4,        ///< Follows no selection, and takes the room of the tree and the inspector.
        TakesFocus = 8,  ///< Its command moves the keyboard into it.
        Roomy = 16,      ///< The inspector goes under the tree, which leaves the page the rest.
    };

    const char* id;  ///< Also that of its command.
    QString title;
    QString menuText;
    QString keys;
    State (*stateFor)(const Document&);
    QWidget* (*make)(Workspace&, QWidget* parent);
    unsigned traits = 0;
    QString keywords;

    bool has(Trait trait) const { return (traits & trait) != 0; }
};

/// In the order of the tabs.
std::span<const PageKind> pageKinds();

}  // namespace ember::ui
