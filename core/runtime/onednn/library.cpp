#include "core/runtime/onednn/library.h"

#include "core/base/error.h"
#include "core/base/platform/system.h"

#include <fmt/format.h>

namespace ember::runtime::onednn {
namespace {

SharedLibrary openLibrary() {
    SharedLibrary file("dnnl", std::to_string(DNNL_VERSION_MAJOR));
    // Debian adds the minor version that last broke compatibility: its 3.7 is libdnnl.so.3.6.
    for (int minor = DNNL_VERSION_MINOR; minor >= 0 && !file.isLoaded(); --minor) {
        if (SharedLibrary other("dnnl", fmt::format("{}.{}", DNNL_VERSION_MAJOR, minor)); other.isLoaded())
            return other;
    }
    return file;
}

Library loadLibrary() {
    SharedLibrary file = openLibrary();
    const auto find = [&](const char* name, auto& function) {
        if (!file.find(name, function))
            fail(ErrorCode::Unsupported,
                 fmt::format("oneDNN {} cannot be loaded: {}", DNNL_VERSION_MAJOR, file.failure()),
                 SharedLibrary::remedy("libdnnl-dev"));
    };
    Library loaded;
#define EMBER_QUOTE(name) #name
#define EMBER_FIND_AS(member, name) find(EMBER_QUOTE(name), loaded.member);
#define EMBER_FIND(name) EMBER_FIND_AS(name, dnnl_##name)
#define EMBER_FIND_RENAMED(name, ...) EMBER_FIND_AS(name, EMBER_ONEDNN_NAME(__VA_ARGS__))
    EMBER_ONEDNN_FUNCTIONS(EMBER_FIND)
    EMBER_ONEDNN_RENAMED(EMBER_FIND_RENAMED)
    check(loaded.engine_create(&loaded.engine, dnnl_cpu, 0));
    check(loaded.stream_create(&loaded.stream, loaded.engine, dnnl_stream_default_flags));
    return loaded;
}

}  // namespace

const Library& library() {
    static const Library loaded = loadLibrary();
    return loaded;
}

void check(dnnl_status_t status) {
    if (status == dnnl_out_of_memory)
        throw std::bad_alloc();
    if (status != dnnl_success)
        fail(ErrorCode::Internal, fmt::format("oneDNN failed with status {}", static_cast<int>(status)),
             "This is a fault in Emberscope; please report it.");
}

}  // namespace ember::runtime::onednn
