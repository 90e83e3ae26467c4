#include "core/render/html.h"

#include "core/base/text.h"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

namespace ember {

std::string escapeMarkup(std::string_view text) {
    std::string escaped;
    for (const char letter : printable(text)) {
        switch (letter) {
        case '&': escaped += "&amp;"; break;
        case '<': escaped += "&lt;"; break;
        case '>': escaped += "&gt;"; break;
        case '"': escaped += "&quot;"; break;
        case '\'': escaped += "&#39;"; break;
        default: escaped += letter;
        }
    }
    return escaped;
}

std::string pngAddress(std::string_view png) {
    using namespace boost::archive::iterators;
    using Base64 = base64_from_binary<transform_width<const char*, 6, 8>>;
    std::string address = "data:image/png;base64,";
    address.append(Base64(std::to_address(png.begin())), Base64(std::to_address(png.end())));
    return address.append((3 - png.size() % 3) % 3, '=');
}

}  // namespace ember
