#pragma once

#include "core/api/checks/self_tests.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

nlohmann::ordered_json manifestJson(const Package& package);
nlohmann::ordered_json caseResultJson(const CaseResult& result);

}  // namespace ember::api
