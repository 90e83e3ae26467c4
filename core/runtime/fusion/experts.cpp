#include "core/base/parallel.h"
#include "core/runtime/engine/stored_weights.h"
#include "core/runtime/fusion/hybrids.h"
#include "core/runtime/kernels/toolkit.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ember::runtime {
namespace {

// The inputs of the fused step, whose weights are the experts.
constexpr std::size_t indicesInput = 0;
constexpr std::size_t columnsInput = 1;

/// As many rows as make up for reading a matrix, and as still stay in the cache.
constexpr std::size_t mostRowsAtOnce = 256;

/// The axes of the columns that broadcast with the indices.
Dims batchOf(const Dims& columns) {
    return {columns.begin(), columns.end() - std::min<std::ptrdiff_t>(std::ssize(columns), 2)};
}

std::vector<Array> typesOfRouted(const Step& step, const std::vector<Array>& inputs) {
    const Array& indices = inputs[indicesInput];
    const Array& columns = inputs[columnsInput];
    const StoredWeight& expert = *step.weights.front();
    require(indices.dtype == DType::I64 || indices.dtype == DType::I32, "its indices must be i32 or i64");
    if (columns.elementType() != ElementType::F32 || columns.rank() == 0 ||
        columns.dims[batchOf(columns.dims).size()] != expert.inputs)
        require(false, fmt::format("matrices of f32 {} cannot be multiplied by {} {}",
                                   formatDims({expert.outputs, expert.inputs}), nameOf(columns.elementType()),
                                   formatDims(columns.dims)));
    Dims dims = broadcastDims(indices.dims, batchOf(columns.dims));
    dims.push_back(expert.outputs);
    if (columns.rank() > 1)
        dims.push_back(columns.dims.back());
    return {describeArray(ElementType::F32, std::move(dims))};
}

/// One row of the result.
struct Route {
    Index expert = 0;
    const float* source = nullptr;
    float* target = nullptr;
};

/// Rows that go through one expert together.
struct Group {
    const stored::PackedMatrix* matrix = nullptr;
    std::span<const Route> routes;
};

/// `routes` are sorted by their experts. The largest groups come first, so that the threads end together.
std::vector<Group> groupsOf(Call& call, std::span<const Route> routes) {
    std::vector<Group> groups;
    while (!routes.empty()) {
        const Index expert = routes.front().expert;
        const auto count =
            static_cast<std::size_t>(std::ranges::upper_bound(routes, expert, {}, &Route::expert) - routes.begin());
        const std::size_t parts = (count + mostRowsAtOnce - 1) / mostRowsAtOnce;
        const std::size_t size = (count + parts - 1) / parts;
        groups.push_back({&call.step().weights[expert]->packed(call.state()), routes.first(size)});
        routes = routes.subspan(size);
    }
    std::ranges::stable_sort(groups, std::greater(), [](const Group& group) { return group.routes.size(); });
    return groups;
}

/// `room` holds the group's sources and results.
void multiplyGroup(const Group& group, const StoredWeight& like, float* room, stored::Precision precision) {
    const Index count = std::ssize(group.routes);
    if (count == 1) {
        const stored::Product product{group.matrix, group.routes.front().target};
        return stored::multiply(group.routes.front().source, 1, {&product, 1}, precision);
    }
    const stored::Product product{group.matrix, room + count * like.inputs};
    for (Index row = 0; row < count; ++row)
        std::copy_n(group.routes[row].source, like.inputs, room + row * like.inputs);
    stored::multiply(room, count, {&product, 1}, precision);
    for (Index row = 0; row < count; ++row)
        std::copy_n(product.output + row * like.outputs, like.outputs, group.routes[row].target);
}

void follow(Call& call, std::vector<Route> routes) {
    if (routes.empty())
        return;
    const StoredWeight& like = *call.step().weights.front();
    std::ranges::stable_sort(routes, {}, &Route::expert);
    const std::vector<Group> groups = groupsOf(call, routes);
    if (call.step().cache.implementation.empty())
        call.setImplementation(stored::implementationOf(*groups.front().matrix));

    // All experts of a single token read one row, which is then rounded only once.
    const float* first = routes.front().source;
    if (groups.size() == routes.size() && std::ranges::count(routes, first, &Route::source) == std::ssize(routes)) {
        std::vector<stored::Product> products;
        products.reserve(groups.size());
        for (const Group& group : groups)
            products.push_back({group.matrix, group.routes.front().target});
        return stored::multiply(first, 1, products, precisionOf(call.state()));
    }

    // Each thread takes whole groups where those keep all of them busy. Else they share each product.
    const std::size_t threads = threadCount();
    const std::size_t largest = groups.front().routes.size();
    const bool isEven = largest == groups.back().routes.size() && groups.size() % threads == 0;
    const bool sharesGroups = isEven || largest * 4 * threads <= routes.size();
    const Index each = static_cast<Index>(largest) * (like.inputs + like.outputs);
    const Array room = call.make(DType::F32, {sharesGroups ? static_cast<Index>(threads) : 1, each});
    const auto work = [&](std::size_t group, unsigned worker) {
        call.progress().checkCancelled();
        multiplyGroup(groups[group], like, room.floats() + worker * each, precisionOf(call.state()));
    };
    if (sharesGroups)
        return parallelFor(groups.size(), work);
    for (std::size_t group = 0; group < groups.size(); ++group)
        work(group, 0);
}

void multiplyRouted(Call& call) {
    const StoredWeight& like = *call.step().weights.front();
    const Integers indices = call.integers(indicesInput);
    Array rows = call.as(columnsInput, DType::F32);
    const Dims own = batchOf(rows.dims);
    const Dims batch = broadcastDims(call.dims(indicesInput), own);
    const Index width = rows.rank() > 1 ? rows.dims.back() : 1;
    if (width > 1)
        rows = call.moved(rows, own.size(), own.size() + 1);
    Array result = width > 1 ? call.make(DType::F32, {volumeOf(batch), width, like.outputs}) : call.makeOutput();

    const Dims stridesOfIndices = broadcastStrides(call.dims(indicesInput), batch);
    const Dims stridesOfRows = broadcastStrides(own, batch);
    const Index count = volumeOf(batch);
    call.memory().checkRoomFor(2 * sizeof(Route) * count * width);
    std::vector<Route> routes;
    routes.reserve(count * width);
    for (Index entry = 0; entry < count; ++entry) {
        const Index expert =
            resolveIndex(indices[offsetAt(entry, batch, stridesOfIndices)], std::ssize(call.step().weights));
        const Index source = offsetAt(entry, batch, stridesOfRows);
        for (Index column = 0; column < width; ++column)
            routes.push_back({expert, rows.floats() + (source * width + column) * like.inputs,
                              result.floats() + (entry * width + column) * like.outputs});
    }
    follow(call, std::move(routes));
    call.give(width > 1 ? call.moved(result, 1, 2) : std::move(result));
}

constexpr Kernel routedProduct{"RoutedProduct", multiplyRouted, Trait::Ordinary, typesOfRouted, false};

class Router {
public:
    explicit Router(Program& program)
        : m_program(program), m_makers(program.names.size()), m_reads(program.names.size()) {
        for (const Step& step : program.steps) {
            for (const ValueId id : step.inputs) {
                if (id != noValue)
                    ++m_reads[id];
            }
            if (step.outputs.size() == 1 && step.outputs[0] != noValue)
                m_makers[step.outputs[0]] = &step;
        }
        for (const ValueId id : program.outputs)
            ++m_reads[id];
        m_given.insert(program.inputs.begin(), program.inputs.end());
    }

    void run() {
        for (Step& step : m_program.steps) {
            if (step.kernel->op == "MatMul" && step.inputs.size() == 2 && step.inputs[1] != noValue &&
                step.outputs.size() == 1)
                route(step);
        }
        if (m_merged.empty())
            return;
        std::vector<Step> kept;
        for (Step& step : m_program.steps) {
            if (!m_merged.contains(&step))
                kept.push_back(std::move(step));
        }
        m_program.steps = std::move(kept);
    }

private:
    using Sources = std::vector<stored::MatrixSource>;

    /// The step of that operator whose result goes nowhere else; null where there is none.
    const Step* soleMaker(ValueId id, std::string_view op) const {
        const Step* step = id != noValue && m_reads[id] == 1 ? m_makers[id] : nullptr;
        return step != nullptr && step->kernel->op == op ? step : nullptr;
    }

    /// Null for all but a tensor that no caller can replace.
    const Tensor* constantAt(ValueId id) const {
        if (id == noValue || m_given.contains(id))
            return nullptr;
        if (const auto found = m_program.constants.find(id); found != m_program.constants.end())
            return &found->second;
        const Step* maker = m_makers[id];
        const Attribute* value =
            maker != nullptr && maker->kernel->op == "Constant" ? maker->node->find("value") : nullptr;
        return value != nullptr ? std::get_if<Tensor>(&value->content) : nullptr;
    }

    const Tensor* weightAt(ValueId id, std::size_t rank) const {
        const Tensor* tensor = constantAt(id);
        const bool fits = tensor != nullptr && tensor->hasValues() && tensor->dtype() == DType::F32 &&
                          tensor->rank() == rank && tensor->elementCount() > 0;
        return fits && stored::canMultiply({storedFormOf(*tensor)}) ? tensor : nullptr;
    }

    static bool isAlongFirstAxis(const Step& step) {
        const Attribute* axis = step.node->find("axis");
        const auto* number = axis != nullptr ? std::get_if<std::int64_t>(&axis->content) : nullptr;
        return axis == nullptr ? step.kernel->op == "Gather" : number != nullptr && *number == 0;
    }

    static Sources partsOf(const Tensor& stack) {
        const Dims dims = dimsOf(stack.shape());
        // A table of many small matrices is better gathered.
        if (dims[0] > mostExperts || dims[2] < narrowest)
            return {};
        Sources sources(dims[0], {storedFormOf(stack), false, Integers(dims[1])});
        for (Index expert = 0; expert < dims[0]; ++expert)
            std::iota(sources[expert].rows.begin(), sources[expert].rows.end(), expert * dims[1]);
        return sources;
    }

    Sources partsOf(const Step& concat, const Tensor* shape) const {
        const Tensor* first = concat.inputs.empty() ? nullptr : weightAt(concat.inputs[0], 2);
        if (first == nullptr || !isAlongFirstAxis(concat) || shape == nullptr || !shape->hasValues() ||
            shape->dtype() != DType::I64 || shape->shape() != Shape{3})
            return {};
        std::vector<double> sizes(3);
        Scratch scratch;
        shape->readValues(0, sizes, scratch);
        const Shape wanted{concat.inputs.size(), first->shape()[0], first->shape()[1]};
        if (sizes != std::vector<double>(wanted.begin(), wanted.end()))
            return {};
        Sources sources;
        for (const ValueId id : concat.inputs) {
            const Tensor* matrix = weightAt(id, 2);
            if (matrix == nullptr || matrix->shape() != first->shape())
                return {};
            sources.push_back({storedFormOf(*matrix)});
        }
        return sources;
    }

    void route(Step& product) {
        const Step* gather = soleMaker(product.inputs[0], "Gather");
        if (gather == nullptr || gather->inputs.size() != 2 || gather->inputs[1] == noValue ||
            !isAlongFirstAxis(*gather))
            return;
        std::vector<const Step*> parts{gather};
        Sources sources;
        if (const Tensor* stack = weightAt(gather->inputs[0], 3)) {
            sources = partsOf(*stack);
        } else if (const Step* reshape = soleMaker(gather->inputs[0], "Reshape");
                   reshape != nullptr && reshape->inputs.size() == 2) {
            const Step* concat = soleMaker(reshape->inputs[0], "Concat");
            sources = concat != nullptr ? partsOf(*concat, constantAt(reshape->inputs[1])) : Sources();
            parts.insert(parts.end(), {reshape, concat});
        }
        if (sources.empty())
            return;
        product.kernel = &routedProduct;
        product.operation = "product with chosen experts";
        product.inputs[indicesInput] = gather->inputs[1];
        for (stored::MatrixSource& source : sources)
            product.weights.push_back(std::make_shared<StoredWeight>(std::move(source)));
        for (const Step* part : parts) {
            product.origins.insert(product.origins.end(), part->origins.begin(), part->origins.end());
            m_merged.insert(part);
        }
    }

    static constexpr Index mostExperts = 4096;
    static constexpr Index narrowest = 8;

    Program& m_program;
    std::vector<const Step*> m_makers;
    std::vector<std::size_t> m_reads;
    std::unordered_set<ValueId> m_given;
    std::unordered_set<const Step*> m_merged;
};

}  // namespace

void routeExperts(Program& program) {
    Router(program).run();
}

}  // namespace ember::runtime
