#include "core/model/rust_names.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember {

bool isRustKeyword(std::string_view name) {
    static const std::vector<std::string_view> keywords = split(
        "Self abstract as async await become box break const continue crate do dyn else enum extern false final fn for "
        "gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super trait "
        "true try type typeof unsafe unsized use virtual where while yield",
        ' ');
    return std::ranges::binary_search(keywords, name);
}

}  // namespace ember
