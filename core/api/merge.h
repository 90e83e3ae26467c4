#pragma once

#include "core/api/open.h"
#include "core/api/quantizing/quantize.h"
#include "core/api/write.h"
#include "core/edit/adapter_extraction.h"
#include "core/edit/edit.h"

namespace ember::api {

struct MergeRequest {
    ModelSource base;
    std::vector<ModelSource> others;
    /// Those of the `merge` edit, but for its files. Adapters alone, with at most `weights`, are applied one by one.
    decltype(Edit::arguments) settings;
    /// A name with no known extension is a folder for transformers, where the base has a config.
    Destination destination;
    QuantizeRequest quantize;
};

WriteReport merge(const MergeRequest& request, Progress& progress);

struct ExtractRequest {
    ModelSource base;
    ModelSource tuned;
    std::uint64_t rank = 0;
    Destination destination;  ///< A folder.
};

struct ExtractReport {
    WriteReport written;
    std::uint64_t rank = 0;
    std::vector<ExtractedChange> changes;

    /// The share of the squared change of the factored matrices that the adapter has.
    double kept() const;
};

ExtractReport extract(const ExtractRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const ExtractReport& report, OptionNames names);

}  // namespace ember::api
