#include "core/base/platform/process.h"

#include "core/base/platform/mapped_file.h"

#include <cstdlib>

namespace ember {

void prepareProcess() {
    guardMappedFiles();
    // By default OpenMP's threads spin for milliseconds, and every primitive loses that long when another program
    // holds a core. A short spin still bridges the gap between two primitives.
    if (std::getenv("OMP_WAIT_POLICY") == nullptr) {
        ::setenv("OMP_WAIT_POLICY", "passive", 0);
        ::setenv("GOMP_SPINCOUNT", "3000", 0);
    }
}

}  // namespace ember
