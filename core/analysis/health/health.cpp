#include "core/analysis/health/health.h"

#include "core/analysis/health/health_cache.h"

#include <algorithm>

namespace ember {

std::string_view nameOf(Severity severity) {
    return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

std::vector<Finding> checkHealth(const Model& model, Progress& progress) {
    return HealthCache().check(model, ParamMap(model), HealthCache::everything, progress).findings;
}

std::size_t countOf(std::span<const Finding> findings, Severity severity) {
    return std::ranges::count(findings, severity, &Finding::severity);
}

}  // namespace ember
