#pragma once

#include "core/base/progress.h"

#include <string>
#include <vector>

namespace ember::media {

/// Something that a chat template does beyond formatting text.
struct TemplateReach {
    std::string what;      ///< "the attribute __class__"
    bool escapes = false;  ///< It is a known way from a template to Python's interpreter.
};

/// Nothing is rendered, so branches that a conversation would not take count too. Fails for a template that cannot be
/// split into Jinja's words.
std::vector<TemplateReach> reachOfTemplate(std::string_view source, const Progress& progress);

}  // namespace ember::media
