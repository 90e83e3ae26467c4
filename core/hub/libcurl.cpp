#include "core/hub/libcurl.h"

#include "core/base/error.h"
#include "core/base/platform/hashing.h"

namespace ember::hub {

Libcurl::Libcurl() {
    startCryptography();
    if (const CURLcode code = global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
        fail(ErrorCode::Io, std::string("libcurl cannot start: ") + easy_strerror(code));
}

void Libcurl::refuse() const {
    fail(ErrorCode::Unsupported, "the library for reaching the Hub cannot be loaded: " + m_library.failure(),
         SharedLibrary::remedy("libcurl4"));
}

const Libcurl& libcurl() {
    static const Libcurl functions;
    return functions;
}

}  // namespace ember::hub
