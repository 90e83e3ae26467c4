#pragma once

#include "core/formats/format.h"

namespace ember {

std::unique_ptr<const Format> onnxFormat();
/// One TensorProto, as in the test data that comes with ONNX models.
std::unique_ptr<const Format> onnxTensorFormat();

}  // namespace ember
