#include "core/edit/families.h"

#include <algorithm>

namespace ember {

const std::vector<EditKind>& allEditKinds() {
    static const std::vector<EditKind> kinds = [] {
        const std::vector<std::vector<EditKind>> families{
            structureEdits(), fieldEdits(), shapeEdits(), valueEdits(),
            blendEdits(),     portEdits(),  graphEdits(), packageEdits(),
        };
        std::vector<EditKind> all;
        for (const std::vector<EditKind>& family : families)
            all.insert(all.end(), family.begin(), family.end());
        return all;
    }();
    return kinds;
}

}  // namespace ember
