#include "core/frontends/rust/language/builtin.h"

#include <fmt/format.h>

namespace ember::rust {
namespace {

void checkCount(const Invocation& call, std::size_t index) {
    if (index >= call.arguments.size())
        fail(ErrorCode::Unsupported, fmt::format("'{}' takes more arguments", call.name));
}

}  // namespace

const Value& Invocation::operator[](std::size_t index) const {
    checkCount(*this, index);
    return arguments[index].plain();
}

Value& Invocation::change(std::size_t index) {
    checkCount(*this, index);
    const Reference* reference = std::get_if<Reference>(&arguments[index]);
    return reference != nullptr ? reference->change() : arguments[index];
}

}  // namespace ember::rust
