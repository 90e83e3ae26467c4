#include "core/mapping/port_steps.h"

#include "core/model/tree.h"
#include "core/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

namespace ember {
namespace {

using Values = std::vector<double>;

Values valuesOf(const Tensor& tensor) {
    Values values(tensor.elementCount());
    Scratch scratch;
    tensor.readValues(0, std::span(values), scratch);
    return values;
}

/// Calls `visit(position, value)` for each element.
template <typename Visit>
void forEachValue(const Tensor& tensor, Visit visit) {
    Values chunk;
    Scratch scratch;
    for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
        chunk.resize(std::min(Tensor::chunkLength, tensor.elementCount() - first));
        tensor.readValues(first, std::span(chunk), scratch);
        for (std::size_t index = 0; index < chunk.size(); ++index)
            visit(first + index, chunk[index]);
    }
}

/// A tensor as a matrix with a row for each entry along one axis. By default it is a single row.
struct Rows {
    std::uint64_t count = 1;
    std::uint64_t run = 1;  ///< Elements that lie together in a row.

    static Rows along(const Shape& shape, std::size_t axis) {
        return {shape[axis], std::reduce(shape.begin() + axis + 1, shape.end(), std::uint64_t{1}, std::multiplies<>())};
    }
    std::uint64_t rowOf(std::uint64_t position) const { return position / run % count; }
    std::uint64_t columnOf(std::uint64_t position) const { return position / run / count * run + position % run; }
};

/// The first of `parts`, each element times a factor that the others give.
class Rescaled final : public ElementSource {
public:
    /// By the element of a mask.
    Rescaled(const Tensor& original, const Tensor& mask) : m_parts{original, mask} {}
    /// By a factor for each row. `factors` reads all of the parts, so it waits for the first read.
    Rescaled(std::vector<Tensor> parts, Rows rows, std::function<Values()> factors)
        : m_parts(std::move(parts)), m_rows(rows), m_findFactors(std::move(factors)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        Values values(count);
        Values factors(count);
        m_parts[0].readValues(first, std::span(values), scratch.inner());
        if (m_findFactors) {
            const Values& ofRows = factorsOfRows();
            for (std::uint64_t index = 0; index < count; ++index)
                factors[index] = ofRows[m_rows.rowOf(first + index)];
        } else {
            m_parts[1].readValues(first, std::span(factors), scratch.inner());
        }
        std::ranges::transform(values, factors, values.begin(), std::multiplies<>());
        const std::span<std::byte> room = scratch.take(count * sizeOf(m_parts[0].dtype()));
        convertElements(DType::F64, std::as_bytes(std::span(values)), m_parts[0].dtype(), room.data());
        return room;
    }
    void verifyUnchanged() const override { std::ranges::for_each(m_parts, &Tensor::verifyUnchanged); }

private:
    const Values& factorsOfRows() const {
        const std::scoped_lock lock(m_mutex);
        if (m_factors.empty())
            m_factors = m_findFactors();
        return m_factors;
    }

    std::vector<Tensor> m_parts;
    Rows m_rows;
    std::function<Values()> m_findFactors;
    mutable std::mutex m_mutex;
    mutable Values m_factors;
};

template <typename... Arguments>
Tensor rescaled(const Tensor& like, Arguments&&... arguments) {
    return {like.dtype(), like.shape(), std::make_shared<Rescaled>(std::forward<Arguments>(arguments)...)};
}

bool areReadable(std::initializer_list<const Tensor*> parts) {
    return std::ranges::all_of(parts,
                               [](const Tensor* part) { return part && part->hasValues() && part->elementCount(); });
}

/// g · v / ‖v‖. The one axis of g that is longer than one is the axis that the norm leaves out.
std::optional<Tensor> weightNorm(const Tensor* g, const Tensor* v) {
    if (!areReadable({g, v}) || v->rank() < 2 || (g->rank() != 0 && g->rank() != v->rank()))
        return std::nullopt;
    Rows rows;
    for (std::size_t axis = 0; axis < g->rank(); ++axis) {
        if (g->shape()[axis] == 1)
            continue;
        if (rows.count != 1 || g->shape()[axis] != v->shape()[axis])
            return std::nullopt;
        rows = Rows::along(v->shape(), axis);
    }
    return rescaled(*v, std::vector{*v, *g}, rows, [g = *g, v = *v, rows] {
        Values squares(rows.count);
        forEachValue(v, [&](std::uint64_t position, double value) { squares[rows.rowOf(position)] += value * value; });
        Values factors = valuesOf(g);
        for (std::size_t row = 0; row < factors.size(); ++row)
            factors[row] /= std::sqrt(squares[row]);
        return factors;
    });
}

/// uᵀ W v, and how near W v is to the direction of u, as a cosine.
std::pair<double, double> singularValue(const Tensor& weight, Rows rows, const Values& u, const Values& v) {
    Values product(rows.count);
    forEachValue(weight, [&](std::uint64_t position, double value) {
        product[rows.rowOf(position)] += value * v[rows.columnOf(position)];
    });
    const double sigma = std::inner_product(u.begin(), u.end(), product.begin(), 0.0);
    return {sigma, sigma / std::sqrt(std::inner_product(product.begin(), product.end(), product.begin(), 0.0))};
}

/// W / σ, as in evaluation mode. The rows run along axis 0, or along axis 1 of a transposed convolution.
std::optional<Tensor> spectralNorm(const Tensor* weight, const Tensor* u, const Tensor* v) {
    if (!areReadable({weight, u, v}) || weight->rank() < 2 || u->elementCount() > weight->elementCount() ||
        weight->elementCount() / u->elementCount() != v->elementCount())
        return std::nullopt;
    std::vector<Rows> fitting;
    for (std::size_t axis = 0; axis < (weight->rank() > 2 ? 2 : 1); ++axis) {
        if (weight->shape()[axis] == u->elementCount())
            fitting.push_back(Rows::along(weight->shape(), axis));
    }
    // With as many inputs as outputs, only the power iteration shows which axis it ran along.
    constexpr double converged = 0.98;
    if (fitting.size() > 1 && u->elementCount() > 1) {
        const auto cosine = [&](Rows rows) { return singularValue(*weight, rows, valuesOf(*u), valuesOf(*v)).second; };
        const double cosines[] = {cosine(fitting[0]), cosine(fitting[1])};
        fitting = {fitting[cosines[1] > cosines[0]]};
        if (std::max(cosines[0], cosines[1]) < converged)
            return std::nullopt;
    }
    if (fitting.empty())
        return std::nullopt;
    return rescaled(*weight, std::vector{*weight, *u, *v}, Rows(),
                    [weight = *weight, u = *u, v = *v, rows = fitting[0]] {
                        return Values{1 / singularValue(weight, rows, valuesOf(u), valuesOf(v)).first};
                    });
}

std::optional<Tensor> pruned(const Tensor* original, const Tensor* mask) {
    if (!areReadable({original, mask}) || original->shape() != mask->shape())
        return std::nullopt;
    return rescaled(*original, *original, *mask);
}

/// One entry of torch.nn.utils.parametrize.
std::optional<Tensor> parametrised(const Node& entry) {
    if (entry.children.size() != 2)
        return std::nullopt;
    const Node* state = entry.find("0");
    if (state == nullptr)
        return weightNorm(entry.findTensor("original0"), entry.findTensor("original1"));
    return spectralNorm(entry.findTensor("original"), state->findTensor("_u"), state->findTensor("_v"));
}

class Folder {
public:
    explicit Folder(const std::function<bool(const std::string&)>& folds) : m_folds(folds) {}

    NodePtr run(const NodePtr& node, const std::string& path) {
        if (node->children.empty())
            return node;
        const std::size_t before = result.folded.size();
        Node copy = *node;
        for (Child& child : copy.children)
            child.node = run(child.node, childPath(path, child.name));
        for (const Child& child : node->children)
            fold(*node, child, copy.children, path);
        return result.folded.size() == before ? node : makeNode(std::move(copy));
    }

    PlainWeights result;

private:
    void fold(const Node& module, const Child& child, Children& fields, const std::string& path) {
        if (child.name == "parametrizations" && m_folds(path)) {
            bool foldedAll = true;
            for (const Child& entry : child.node->children)
                foldedAll = put(fields, path, entry.name, parametrised(*entry.node), {}) && foldedAll;
            if (foldedAll)
                std::erase_if(fields, [&](const Child& field) { return field.name == child.name; });
            return;
        }
        if (!child.node->tensor || !(child.name.ends_with("_orig") || child.name.ends_with("_g")))
            return;
        const std::string name = child.name.substr(0, child.name.rfind('_'));
        const auto part = [&](const char* suffix) { return module.findTensor(name + suffix); };
        if (part("_orig") && part("_mask") && m_folds(path))
            put(fields, path, name, pruned(part("_orig"), part("_mask")), {"_orig", "_mask"});
        else if (part("_orig") && part("_u") && m_folds(path))
            put(fields, path, name, spectralNorm(part("_orig"), part("_u"), part("_v")), {"_orig", "_u", "_v"});
        else if (name.find("weight") != std::string::npos && part("_g") && part("_v") && m_folds(path))
            put(fields, path, name, weightNorm(part("_g"), part("_v")), {"_g", "_v"});
    }

    bool put(Children& fields, const std::string& path, const std::string& name, const std::optional<Tensor>& plain,
             const std::vector<std::string>& suffixes) {
        (plain ? result.folded : result.unknown).push_back(childPath(path, name));
        if (!plain)
            return false;
        std::erase_if(fields, [&](const Child& field) {
            return field.name == name || std::ranges::any_of(suffixes, [&](const std::string& suffix) {
                       return field.name == name + suffix;
                   });
        });
        // Burn declares a weight before its bias.
        fields.insert(name == "bias" ? fields.end() : fields.begin(), {name, paramNode(*plain)});
        return true;
    }

    const std::function<bool(const std::string&)>& m_folds;
};

}  // namespace

PlainWeights foldReparametrisations(const NodePtr& root, const std::function<bool(const std::string&)>& folds) {
    Folder folder(folds);
    folder.result.tree = folder.run(root, {});
    return std::move(folder.result);
}

}  // namespace ember
