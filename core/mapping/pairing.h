#pragma once

#include "core/base/progress.h"
#include "core/mapping/pairing_reason.h"
#include "core/mapping/twins.h"

namespace ember {

/// Two tensors that are taken for the same one, as positions in the entries of their param maps.
struct Pairing {
    std::size_t a = 0;
    std::size_t b = 0;
    PairedBy by = PairedBy::Nothing;
    bool transposed = false;  ///< B's matrix is stored as the transpose of A's.
    std::string note;         ///< What was assumed, as a lower-case clause; mostly empty.
};

/// Pairs tensors one to one, a rule at a time. Each rule sees only what the earlier ones left over, and takes time
/// in proportion to it. The param maps must outlive this.
class Pairer {
public:
    Pairer(const ParamMap& a, const ParamMap& b);

    /// A Burn model and the port of its twin: one neutral path. A matrix whose path on either side is `unsettled` may
    /// be transposed, and a few values of a square one are read to see which way round it is.
    void byLayout(const std::set<std::string>& unsettled, Progress& progress);
    void byPath();
    void byId();
    /// Equal shapes and values, after rounding to the narrower dtype.
    void byContent(Progress& progress);
    /// The same for matrices, with B's transposed.
    void byTransposedContent(Progress& progress);
    /// For rules of the caller's own. Neither tensor is paired yet.
    void add(Pairing pairing);

    std::vector<std::size_t> unpairedInA() const;
    std::vector<std::size_t> unpairedInB() const;
    /// In A's order.
    std::vector<Pairing> pairings() const;

private:
    /// Tensors of both sides that may be the same.
    struct Group {
        std::vector<std::size_t> a;
        std::vector<std::size_t> b;
    };

    void byValues(bool transposed, Progress& progress);
    void pairEqualContent(const Group& group, bool transposed);

    const std::vector<ParamEntry>& m_a;
    const std::vector<ParamEntry>& m_b;
    const ParamMap& m_mapA;
    const ParamMap& m_mapB;
    std::vector<std::optional<Pairing>> m_ofA;
    std::vector<bool> m_takenInB;
};

/// By path, then by param id, then by content. Where one side is the port in `twin`, first of all through the layouts.
std::vector<Pairing> pairTensors(const Model& a, const ParamMap& paramsA, const Model& b, const ParamMap& paramsB,
                                 const Twin* twin, Progress& progress);

}  // namespace ember
