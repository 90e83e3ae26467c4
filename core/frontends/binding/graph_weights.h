#pragma once

#include "core/mapping/port.h"
#include "core/model/graph.h"

#include <map>

namespace ember {

/// The weights of a graph as its modules would hold them. An exporter transposes matrices, joins gates and drops
/// names; what the nodes do with each tensor undoes that, so that the matcher sees an ordinary model.
class GraphWeights {
public:
    /// The model has a graph. Its shapes, indices and other constants are no weights.
    explicit GraphWeights(const Model& model);

    /// Its tensors are in the order in which the graph first reads them.
    const Model& asModules() const { return m_modules; }
    /// Linear or Embedding, where the graph shows which the matrix at a path of `asModules` is.
    std::optional<ModuleRole> roleOf(const std::string& path) const;
    /// The graph's own name for the tensor at such a path.
    const std::string& initializerOf(const std::string& path) const { return m_initializerOf.at(path); }
    std::size_t batchNorms() const { return m_batchNorms; }
    /// Whether the norms of the transformer layers lie inside their residual branches, where all agree on that.
    std::optional<bool> normFirst() const;

    /// The model with other values for some paths of `asModules`, in the dtypes that the graph has.
    Model filled(const std::map<std::string, Tensor>& values) const;

private:
    /// One initializer, and how it is put together from tensors of `asModules`.
    struct Slot {
        Children parts;
        std::function<Tensor(const std::vector<Tensor>&)> assemble;
    };
    class Reader;

    Model m_model;
    Model m_modules;
    std::map<std::string, Slot> m_slots;
    std::map<std::string, std::string> m_initializerOf;
    std::map<std::string, ModuleRole> m_roles;
    std::size_t m_batchNorms = 0;
};

}  // namespace ember
