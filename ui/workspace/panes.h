#pragma once

namespace ember::ui {

/// How the panes around a model are arranged. A width of zero means the default.
struct Panes {
    int treeWidth = 0;
    int inspectorWidth = 0;
    bool showsTree = true;
    bool showsInspector = true;
    bool showsStateless = false;
};

}  // namespace ember::ui
