#pragma once

#include "core/runtime/stored/layout.h"
#include "core/runtime/stored/stored_matrix.h"

namespace ember::runtime::stored {

/// For use inside this folder only. Zeros fill up its last panel, and the last span of floats.
class PackedMatrix {
public:
    PackedMatrix(std::size_t type, Index outputs, Index inputs)
        : type(type), outputs(outputs), inputs(inputs), panelCount(ceilingOf(outputs, panelWidth)),
          spanCount(ceilingOf(inputs, layout().spanLength)), panelSize(spanCount * layout().spanSize()) {}

    std::size_t type;
    Index outputs;
    Index inputs;
    Index panelCount;
    Index spanCount;
    Index panelSize;
    std::shared_ptr<std::byte> bytes;

    const Layout& layout() const { return layouts[type]; }
    Index size() const { return panelCount * panelSize; }
    std::byte* panel(Index index) const { return bytes.get() + index * panelSize; }
};

/// Turns a row as its file has it into one output of the matrix.
void writeRow(const PackedMatrix& matrix, Index row, const std::byte* stored);
/// The same for one block of a BlockSource.
void writeBlock(const PackedMatrix& matrix, Index row, Index block, const CodeBlock& given, int bits);

}  // namespace ember::runtime::stored
