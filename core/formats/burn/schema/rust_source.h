#pragma once

#include "core/rust/project.h"

namespace ember::burn {

/// The types of a project that Burn can save, as seen from one of its files or folders.
struct RustSource {
    rust::ProjectPtr project;
    std::vector<const rust::Item*> own;  ///< Those declared there, of which no two have one name.

    /// Null where it is none of `own`.
    const rust::Item* find(std::string_view name) const;
};

/// Whether it derives Module or Record.
bool isSaved(const rust::Item& item);

/// The saved fields of Burn's own modules, optimizer states and dtypes. `#[usually(Variant)]` on a field is what
/// Burn's configuration picks by default.
const rust::Project& burnTypes(BurnRelease release);

/// The functions of the project, members included, that have this word.
std::vector<const rust::Item*> functionsWith(const rust::Project& project, std::string_view word);
/// Whether `test` holds for the expression or for any part of it. It is also given the scope of that part.
bool anyPart(const rust::Expression& expression, const rust::Module& scope,
             const std::function<bool(const rust::Expression&, const rust::Module&)>& test);

}  // namespace ember::burn
