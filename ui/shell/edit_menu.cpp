#include "core/edit/edit_kind.h"
#include "ui/common/text.h"
#include "ui/edit/edit_history.h"
#include "ui/shell/main_window.h"
#include "ui/shell/model_tab.h"

#include <QAction>
#include <QMenu>
#include <QUndoStack>

namespace ember::ui {

QAction* MainWindow::addEdit(QMenu& menu, const char* op, const QKeySequence& keys) {
    return m_commands.add(menu, {op,
                                 toQString(editKind(op).title) + "…",
                                 keys,
                                 nullptr,
                                 [this, op] { currentModel()->showEdit(op); },
                                 [this] { return currentModel() != nullptr; },
                                 {},
                                 toQString(editKind(op).help)});
}

void MainWindow::fillEditMenu(QMenu& menu) {
    const auto stack = [this] { return currentModel() ? &currentModel()->history().stack() : nullptr; };
    const auto hasSelection = [this] { return currentModel() && currentModel()->document()->selectedNode(); };
    m_commands.add(menu, {"undo", tr("&Undo"), QKeySequence::Undo, "undo", [stack] { stack()->undo(); },
                          [stack] { return stack() && stack()->canUndo(); }});
    m_commands.add(menu, {"redo", tr("&Redo"), tr("Ctrl+Shift+Z"), "redo", [stack] { stack()->redo(); },
                          [stack] { return stack() && stack()->canRedo(); }});
    connect(&menu, &QMenu::aboutToShow, this, [this, stack] {
        m_commands["undo"]->setText(tr("&Undo %1").arg(stack() ? withoutMnemonics(stack()->undoText()) : "").trimmed());
        m_commands["redo"]->setText(tr("&Redo %1").arg(stack() ? withoutMnemonics(stack()->redoText()) : "").trimmed());
    });
    menu.addSeparator();

    const auto deleteSelection = [this] {
        currentModel()->history().apply({{"delete", {{"path", currentModel()->document()->selection().path}}}});
    };
    m_selectionEdits << addEdit(menu, "rename", tr("Ctrl+R"));
    addEdit(menu, "rename_matching", tr("Ctrl+H"));
    m_selectionEdits << addEdit(menu, "duplicate");
    m_selectionEdits << m_commands.add(menu,
                                       {"deleteSelection", tr("&Delete"), {}, nullptr, deleteSelection, hasSelection});
    m_selectionEdits << m_commands.add(menu, {"extractSelection",
                                              tr("E&xtract to a New File…"),
                                              {},
                                              nullptr,
                                              [this] { currentModel()->extractSelection(); },
                                              hasSelection});
    const auto addGroup = [&](const QString& title, std::initializer_list<const char*> ops) {
        QMenu& group = *menu.addMenu(title);
        for (const char* op : ops)
            addEdit(group, op);
        m_selectionEdits << group.menuAction();
    };
    addGroup(tr("&Structure"), {"delete", "copy_in", "extract", "renumber", "renew_ids", "set_scalar", "set_metadata",
                                "delete_metadata"});
    m_commands["delete"]->setText(tr("Delete by Pattern…"));
    addGroup(tr("S&hape"), {"transpose", "reshape", "slice", "pad", "resize", "split", "concatenate"});
    addGroup(tr("&Values"), {"cast", "scale", "clamp", "fill", "replace_non_finite", "prune", "replace_values",
                             "set_cell", "average", "interpolate"});
    menu.addSeparator();

    addEdit(menu, "port", tr("Ctrl+P"));
    addEdit(menu, "match_target", tr("Ctrl+M"));
    QMenu& package = *menu.addMenu(tr("Pac&kage"));
    for (const char* op : {"set_card", "set_manifest", "add_package_file", "remove_package_file"})
        addEdit(package, op);
    menu.addSeparator();

    m_commands.add(menu, {"applyRecipe",
                          tr("&Apply a Recipe…"),
                          {},
                          nullptr,
                          [this] { currentModel()->applyRecipe(); },
                          [this] { return currentModel() != nullptr; }});
    m_commands.add(menu, {"saveRecipe",
                          tr("Save the Edits as a Re&cipe…"),
                          {},
                          nullptr,
                          [this] { currentModel()->saveRecipe(); },
                          [stack] { return stack() && stack()->canUndo(); }});
    m_commands.add(menu, {"showChanges",
                          tr("Show &My Changes"),
                          {},
                          "compare",
                          [this] { currentModel()->showChanges(); },
                          [this] { return currentModel() && currentModel()->isModified(); }});
}

}  // namespace ember::ui
