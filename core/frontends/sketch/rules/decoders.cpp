// What the configs and heads of decoders have in common.
#include "core/base/text.h"
#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

Item hasShape(Call& call) {
    const Part* module = call.item("module").as<Part>();
    if (module == nullptr)
        call.refuse("module", "a module of the checkpoint");
    const Part weight = *module / "weight";
    const Shape& stored = weight.tensor().shape();
    const std::vector<Item>& sizes = call.list("shape");
    bool fits = sizes.size() == stored.size();
    std::vector<std::string> wanted;
    for (const Item& size : sizes) {
        const Number* number = size.as<Number>();
        if (number == nullptr && !size.isNone())
            fail(ErrorCode::InvalidArgument, fmt::format("{} is no size for '{}'", size.describe(), weight.path));
        fits = fits && (number == nullptr || number->value == static_cast<double>(stored[wanted.size()]));
        wanted.push_back(number != nullptr ? formatExact(number->value) : "any");
    }
    if (!fits)
        fail(ErrorCode::InvalidArgument,
             fmt::format("'{}' is {}, and by the config it is {}", weight.path, formatShape(stored),
                         join(wanted, " × ")),
             "Use the config that belongs to these weights.");
    return true;
}

bool slides(const Call& call, std::size_t number) {
    if (!call.has("layer_types"))
        return isTrue(call.item("otherwise"));
    const List* types = call.item("layer_types").as<List>();
    if (types == nullptr || number >= types->items->size())
        fail(ErrorCode::InvalidArgument, fmt::format("the config's layer_types has no entry for layer {}", number),
             "Use the config that belongs to these weights.");
    const Item& type = (*types->items)[number];
    if (type.as<Word>() == nullptr || !isOneOf(type.as<Word>()->text, {"full_attention", "sliding_attention"}))
        fail(ErrorCode::Unsupported,
             fmt::format("the config's layer_types has {} for layer {}, which is not implemented",
                         type.as<Word>() != nullptr ? "'" + printable(shortened(type.as<Word>()->text)) + "'"
                                                    : type.describe(),
                         number));
    return type.as<Word>()->text == "sliding_attention";
}

Item layerWindow(Call& call) {
    const std::int64_t number = call.integer("number", 0);
    if (!slides(call, number))
        return {};
    if (!isTrue(call.item("sliding_window")))
        fail(ErrorCode::InvalidArgument,
             fmt::format("layer {} has sliding attention, but the config has no sliding_window in use", number));
    return wholeNumber(call.integer("sliding_window", 1));
}

/// transformers goes by the id of padding, and takes no batch without one. There this goes by the mask.
Item lastToken(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", 3);
    const char* marker = call.has("pad_id") ? "ids" : "mask";
    const Wire marks = call.indices(marker);
    if (marks.rank() != 2 || marks.dim(1).differsFrom(x.dim(1)))
        call.refuse(marker, "an entry for each position");
    const Wire padding = graph.scalar(call.has("pad_id") ? static_cast<double>(call.integer("pad_id")) : 0, DType::I64);
    const Wire places = graph.unsqueeze(graph.cast(graph.count(graph.size(marks, 1)), DType::F32), 0);
    const Wire tokens = graph.apply("Where", {graph.apply("Equal", {marks, padding}), graph.scalar(0), places});
    const Wire isLast = graph.apply("Equal", {places, graph.reduce("ReduceMax", tokens, {1})});
    const Wire picked = graph.apply("Mul", {x, graph.unsqueeze(graph.cast(isLast, DType::F32), 2)});
    return graph.reduce("ReduceSum", picked, {1}, false);
}

}  // namespace

Rules decoderFunctions() {
    return {
        {"has_shape", "module, shape", "Refuses a weight of another shape; a size of none stands for any", hasShape},
        {"layer_window", "number, layer_types, sliding_window, otherwise",
         "A layer's window, or none. Without layer_types, the last argument says whether it has one", layerWindow},
        {"last_token", "x, ids, pad_id, mask", "The vector of each sequence's last token before its padding",
         lastToken},
    };
}

}  // namespace ember::sketch
