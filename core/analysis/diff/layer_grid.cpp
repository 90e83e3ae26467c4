#include "core/analysis/diff/layer_grid.h"

#include "core/base/text.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ember {
namespace {

constexpr std::size_t mostLayers = 1024;
constexpr std::size_t mostKinds = 24;

struct KindRow {
    std::string_view kind;
    std::string_view modules;
    std::string_view inAttention = {};  ///< Names that mean this only within the attention.
};

/// In the order of the grid's columns.
constexpr KindRow kindRows[] = {
    {"qkv", "qkv_proj qkv c_attn attn_qkv query_key_value Wqkv in_proj_weight in_proj_qkv"},
    {"q", "q_proj query q q_lin attn_q wq"},
    {"k", "k_proj key k k_lin attn_k wk"},
    {"v", "v_proj value v v_lin attn_v wv"},
    {"o", "o_proj out_proj o out_lin attn_output attn_o", "c_proj proj dense wo output"},
    {"router", "gate router ffn_gate_inp"},
    {"gate_up", "gate_up_proj ffn_gate_up"},
    {"gate", "gate_proj ffn_gate wi_0 w1"},
    {"up", "up_proj ffn_up c_fc fc1 lin1 linear1 wi wi_1 w3 dense_h_to_4h intermediate"},
    {"down", "down_proj ffn_down c_proj fc2 lin2 linear2 wo w2 dense_4h_to_h output"},
};

/// A kind, after its place among the columns.
using Column = std::pair<std::size_t, std::string>;

/// `steps` are those after the layer's number.
Column columnOf(std::span<const std::string_view> steps) {
    constexpr std::size_t count = std::size(kindRows);
    if (steps.back() == "bias" || steps.back() == "beta" || steps.back() == "in_proj_bias")
        return {5 * count + 2, "bias"};
    const bool isStatistic = steps.back().starts_with("running_") || steps.back() == "num_batches_tracked";
    if (steps.size() > 1 && (isStatistic || isOneOf(steps.back(), {"weight", "gamma"})))
        steps = steps.first(steps.size() - 1);
    std::string path;
    for (const std::string_view step : steps) {
        if (!parseIndex(step))
            path.append(path.empty() ? "" : ".").append(step);
    }
    const std::string lower = toLowerAscii(path);
    const auto has = [&lower](std::string_view word) { return lower.find(word) != std::string::npos; };
    std::string_view module = std::string_view(path).substr(path.rfind('.') + 1);
    if (isStatistic)
        return {5 * count + 3, "statistics"};
    if (has("norm") || module.starts_with("ln") || module.starts_with("bn"))
        return {5 * count + 1, "norm"};

    const bool isAttention = has("attn") || has("attention");
    if (module == "dense" && !isAttention && steps.size() > 1)
        module = steps[steps.size() - 2];
    if (module.starts_with("cross_"))
        module.remove_prefix(6);
    if (module.ends_with("_exps") || module.ends_with("_shexp"))
        module = module.substr(0, module.rfind('_'));
    constexpr std::array<std::string_view, 4> groups{"", "cross ", "expert ", "shared "};
    const std::size_t group = has("cross") || has("encoder_attn") || has("encdec") ? 1
                              : has("shared_expert") || has("_shexp")              ? 3
                              : has("experts") || has("_exps")                     ? 2
                                                                                   : 0;
    for (std::size_t at = 0; at < count && !module.empty(); ++at) {
        if (isInWordList(module, kindRows[at].modules) ||
            (isAttention && isInWordList(module, kindRows[at].inAttention)))
            return {group * count + at, std::string(groups[group]).append(kindRows[at].kind)};
    }
    return {5 * count, path.empty() ? "weight" : path};
}

std::optional<double> changeOf(const DiffRow& row) {
    if (row.status == DiffStatus::Same || row.status == DiffStatus::Renamed)
        return 0;
    const bool isMeasured = row.difference && row.difference->nonFinite == 0 && std::isfinite(row.difference->relL2);
    return isMeasured ? std::optional(row.difference->relL2) : std::nullopt;
}

}  // namespace

double LayerGrid::largestChange() const {
    double largest = 0;
    for (const Cell& cell : cells)
        largest = std::max(largest, cell.change.value_or(0));
    return largest;
}

LayerGrid layerGridOf(std::span<const DiffRow> rows, std::span<const std::string> names) {
    using Layer = std::pair<std::string_view, std::uint64_t>;  // what stands before the number, and the number
    struct Place {
        std::size_t row;
        Layer layer;
        Column column;
    };
    std::vector<Place> places;
    std::map<Layer, std::size_t> layers;
    std::map<Column, std::size_t> columns;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const std::string_view name = names[row];
        const std::vector<std::string_view> steps = split(name, '.');
        const auto number = std::ranges::find_if(steps, [](auto step) { return parseIndex(step).has_value(); });
        if (number == steps.end() || number + 1 == steps.end() || name.starts_with('/'))
            continue;
        const Layer layer{name.substr(0, static_cast<std::size_t>(number->data() - name.data())), *parseIndex(*number)};
        Column column = columnOf({number + 1, steps.end()});
        if (columns.size() >= mostKinds && !columns.contains(column))
            column = {SIZE_MAX, "other"};
        layers.emplace(layer, 0);
        columns.emplace(column, 0);
        if (layers.size() > mostLayers)
            return {};
        places.push_back({row, layer, std::move(column)});
    }
    if (layers.size() < 2 || columns.size() < 2)
        return {};

    LayerGrid grid;
    const bool hasOneStack = layers.begin()->first.first == layers.rbegin()->first.first;
    for (auto& [layer, position] : layers) {
        position = grid.layers.size();
        grid.layers.push_back(std::string(hasOneStack ? "" : layer.first) + std::to_string(layer.second));
    }
    for (auto& [column, position] : columns) {
        position = grid.kinds.size();
        grid.kinds.push_back(column.second);
    }
    grid.cells.resize(layers.size() * columns.size());
    for (const Place& place : places) {
        LayerGrid::Cell& cell = grid.cells[layers[place.layer] * columns.size() + columns[place.column]];
        const std::optional<double> change = changeOf(rows[place.row]);
        if (cell.tensors++ == 0 || change.value_or(INFINITY) > cell.change.value_or(INFINITY)) {
            cell.row = place.row;
            cell.change = change;
        }
    }
    return grid;
}

}  // namespace ember
