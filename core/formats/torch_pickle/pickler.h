#pragma once

#include "core/base/progress.h"
#include "core/formats/torch_pickle/object.h"

#include <functional>

namespace ember::pickle {

/// What to write in place of an object. It must give the same answer each time.
using Substitute = std::function<const Object&(const Object&)>;

/// A pickle that makes these objects, with their sharing and their cycles. An object that was read is written with the
/// opcodes that it had, and any other with those that PyTorch's restricted loader knows.
std::string pickled(const Object& root, unsigned protocol, Progress& progress, const Substitute& substitute = {});

}  // namespace ember::pickle
