# Parsing the standard library and Qt takes longer than compiling most of our files, so it is done once per set of flags.
# Only system headers belong here: one of our own would rebuild everything whenever it changed.
set(EMBER_STANDARD_HEADERS
    <algorithm> <array> <atomic> <bit> <charconv> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory>
    <mutex> <numeric> <optional> <ranges> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>
    <fmt/format.h> <tl/expected.hpp>)
set(EMBER_WIDGET_HEADERS
    <QAction> <QApplication> <QBoxLayout> <QComboBox> <QDialog> <QHeaderView> <QKeyEvent> <QLabel> <QLineEdit>
    <QPainter> <QPointer> <QPushButton> <QTimer> <QToolButton> <QTreeView>)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")

# Declares the target `name`, whose headers others take with `target_precompile_headers(... REUSE_FROM name)`.
function(ember_precompiled name)
    cmake_parse_arguments(arg "" "" "HEADERS;LINK" ${ARGN})
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
    target_link_libraries(${name} PRIVATE fmt::fmt tl::expected ${arg_LINK})
    target_precompile_headers(${name} PRIVATE ${EMBER_STANDARD_HEADERS} ${arg_HEADERS})
endfunction()
