#pragma once

#include "core/runtime/stored/layout.h"
#include "core/runtime/stored/stored_matrix.h"

namespace ember::runtime::stored {

/// For use inside this folder only. Zeros fill up its last panel, and the last span of floats.
class PackedMatrix {
public:
    std::size_t type = 0;
    Index outputs = 0;
    Index inputs = 0;
    std::shared_ptr<std::byte> bytes;

    const Layout& layout() const { return layouts[type]; }
    Index panelCount() const { return ceilingOf(outputs, panelWidth); }
    Index spanCount() const { return ceilingOf(inputs, layout().spanLength); }
    Index panelSize() const { return spanCount() * layout().spanSize(); }
    Index size() const { return panelCount() * panelSize(); }
    std::byte* panel(Index index) const { return bytes.get() + index * panelSize(); }
};

/// Turns a row as its file has it into one output of the matrix.
void writeRow(const PackedMatrix& matrix, Index row, const std::byte* stored);

}  // namespace ember::runtime::stored
