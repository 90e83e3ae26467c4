#include "app/cli/symbols.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/graph/inference.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::cli {

Option symbolOption() {
    return {"--symbol", "Give an open axis of the graph's inputs a size: batch=8", Option::Takes::Values, "NAME=SIZE"};
}

SymbolSizes symbolSizesOf(const Invocation& invocation, const Model& model) {
    SymbolSizes sizes;
    for (const auto& [option, text] : invocation.given()) {
        if (option != "--symbol")
            continue;
        const std::size_t equals = text.rfind('=');
        const auto size = equals != std::string::npos ? parseIndex(text.substr(equals + 1)) : std::nullopt;
        if (!size || *size > limits::elements.most)
            fail(ErrorCode::InvalidArgument, fmt::format("'{}' is not a symbol and a size", text),
                 "Write it as in --symbol batch=8.");
        const std::string name = text.substr(0, equals);
        const std::vector<std::string> symbols = model.graph ? symbolsOf(*model.graph) : std::vector<std::string>();
        if (std::ranges::count(symbols, name) == 0)
            fail(ErrorCode::InvalidArgument, fmt::format("no input has an axis called '{}'", name),
                 symbols.empty() ? "This model has no symbols." : "The symbols are " + listSome(symbols, 8) + ".");
        sizes[name] = *size;
    }
    return sizes;
}

}  // namespace ember::cli
