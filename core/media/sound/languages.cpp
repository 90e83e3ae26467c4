#include "core/media/sound/languages.h"

#include <unicode/locid.h>
#include <unicode/unistr.h>

namespace ember::media {

std::string englishNameOfLanguage(const std::string& code) {
    icu::UnicodeString name;
    std::string text;
    icu::Locale(code.c_str()).getDisplayLanguage(icu::Locale::getEnglish(), name).toUTF8String(text);
    return text.empty() ? code : text;
}

}  // namespace ember::media
