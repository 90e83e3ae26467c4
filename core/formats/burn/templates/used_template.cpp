#include "core/formats/burn/templates/used_template.h"

#include "core/formats/burn/details.h"

namespace ember::burn {

std::filesystem::path usedTemplateOf(const Model& model) {
    return detailsOf(model).templateFile;
}

}  // namespace ember::burn
