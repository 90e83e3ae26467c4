#pragma once

#include "core/graph/builder/graph_builder.h"

namespace ember::torchscript {

/// Fails with Unsupported: the code asks for something that no graph of ours would compute alike.
[[noreturn]] void refuse(std::string cause);

/// Thrown to have the lowering start again with some open axes of the inputs fixed.
struct FixAxes {
    std::map<std::string, std::int64_t> sizes;
};

/// A trace does not say which axes of its inputs may vary. They stay open until the code is seen to rely on one.
class ScriptGraph : public GraphBuilder {
public:
    explicit ScriptGraph(std::uint64_t version);

    /// Of the file format. Some operators had another meaning in old ones.
    const std::uint64_t archiveVersion;

    /// An axis of the inputs; one name is one size. With `isStated` it is fixed only where there is no other way.
    SymbolicDim openAxis(const std::string& name, std::optional<std::int64_t> example, bool isStated);
    bool isOpenAxis(const std::string& name) const { return m_axes.contains(name); }

    // All of these may throw FixAxes.
    /// The number that a size has to be for the graph to be made.
    std::int64_t fixed(const SymbolicDim& size) const;
    /// Notes that no other size than `wanted` can work.
    void require(const SymbolicDim& size, const SymbolicDim& wanted) const;
    /// An operator that broadcasts its inputs.
    Wire combine(std::string_view op, const Wires& inputs);
    /// PyTorch's reshape, in which a 0 is a size like any other.
    Wire view(const Wire& x, const Wires& sizes);

private:
    struct Axis {
        std::optional<std::int64_t> example;
        bool isStated = false;
    };

    /// Fixes the axes that a size depends on at the example's values; the batch and stated ones only if `isNeeded`.
    void fixExamples(const SymbolicDim& size, bool isNeeded = false) const;

    std::map<std::string, Axis> m_axes;
};

}  // namespace ember::torchscript
