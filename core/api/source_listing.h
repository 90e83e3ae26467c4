#pragma once

#include "core/api/forward.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct ListingRequest {
    ModelSource checkpoint;
    ForwardRequest forward;
};

struct ListedLine {
    std::size_t number = 0;
    std::string text;
    std::string result;  ///< Empty for a line that gives no tensor.
};

/// Source that is refused is no failure: it is the result's refusal.
struct ListingReport {
    std::filesystem::path source;
    Runnable result;
    /// For each file of the reading, the lines of the functions that the forward pass goes through.
    std::vector<std::vector<ListedLine>> lines;
};

/// A checkpoint's Rust with what each line gives, whether or not a sketch lies beside it. Fails without any source.
ListingReport listSource(const ListingRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const ListingReport& report, OptionNames names);

}  // namespace ember::api
