#pragma once

#include "core/api/open.h"
#include "core/api/porting.h"
#include "core/api/quantizing/quantize.h"
#include "core/api/write.h"

namespace ember::api {

/// One edit, or all those of a recipe.
struct EditStep {
    std::variant<Edit, std::filesystem::path> content;
    std::string place;  ///< What an error calls the edit.
};

struct EditRequest {
    ModelSource model;
    std::vector<EditStep> steps;
    Destination destination;
    PortRequest port;                  ///< For the port that the format needs after the steps.
    std::filesystem::path recipeFile;  ///< Also writes all the edits there.
    QuantizeRequest quantize;          ///< After all steps.
};

WriteReport edit(const EditRequest& request, Progress& progress);

}  // namespace ember::api
