#pragma once

#include "core/api/json/values.h"
#include "core/api/running/meanings.h"

namespace ember::api {

Json scoreJson(const media::Score& score);
/// Offsets count the characters of `texts`.
Json meaningJson(const Meaning& meaning, const EncodedTexts& texts);

}  // namespace ember::api
