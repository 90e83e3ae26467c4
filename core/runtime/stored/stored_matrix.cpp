// TEMPORARY, uncommitted: lets the program link. Overwrite it.
#include "core/runtime/stored/stored_matrix.h"
namespace ember::runtime::stored {
bool canMultiply(const MatrixSource&) { return false; }
PackedPtr pack(const MatrixSource&, Progress&) { return {}; }
std::uint64_t bytesToPack(const MatrixSource&) { return 0; }
std::string_view implementationOf(const PackedMatrix&) { return ""; }
void multiply(const float*, std::int64_t, std::span<const Product>) {}
void multiplyGated(const float*, std::int64_t, const PackedMatrix&, const PackedMatrix&, Gate, float*) {}
void readRow(const PackedMatrix&, std::int64_t, float*) {}
}
