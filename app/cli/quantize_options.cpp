#include "app/cli/quantize_options.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

namespace ember::cli {

std::vector<OptionSpec> quantizeOptions() {
    using enum OptionSpec::Takes;
    return {{"--quantize", "For GGUF: " + join(api::quantizeTypes(), ", ") + ". For ONNX: int8, int4", Value, "TYPE"},
            {"--tensor-type", "The type of the matrices whose names match; the first that fits counts", Values,
             "REGEX=TYPE"},
            {"--target-size", "Calibrate, and choose the best types that fit this size: bytes, or 95MB", Value, "SIZE"},
            {"--calibration", "Calibrate on this text. With none, --target-size has the model write it", Value, "FILE"},
            {"--imatrix", "Quantise with llama.cpp's importance matrix, in its GGUF form", Value, "FILE"},
            {"--save-imatrix", "Calibrate, and also write the importance matrix", Value, "FILE"}};
}

api::QuantizeRequest quantizeRequestOf(const Invocation& invocation) {
    api::QuantizeRequest request;
    request.type = invocation.text("--quantize");
    if (invocation.has("--quantize") && request.type.empty())
        fail(ErrorCode::InvalidArgument, "--quantize takes a type, and this one is empty");
    for (const std::string& given : invocation.texts("--tensor-type")) {
        const std::size_t sign = given.rfind('=');
        if (sign == std::string::npos)
            fail(ErrorCode::InvalidArgument, fmt::format("--tensor-type takes REGEX=TYPE, not '{}'", given),
                 "An example is ffn_down=q6_k.");
        request.tensorTypes.emplace_back(given.substr(0, sign), given.substr(sign + 1));
    }
    if (invocation.has("--target-size")) {
        request.targetSize = api::parseByteSize(invocation.text("--target-size"));
        if (!request.targetSize)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("--target-size takes a size, not '{}'", invocation.text("--target-size")),
                 "Give a number of bytes, or a size such as 95MB or 1.5GiB.");
    }
    request.calibrationFile = invocation.path("--calibration");
    request.imatrixFile = invocation.path("--imatrix");
    request.savedImatrix = invocation.path("--save-imatrix");
    request.overwrites = invocation.replace() == Replace::Yes;
    return request;
}

}  // namespace ember::cli
