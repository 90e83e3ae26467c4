// GCC 12.2 makes a path from a string by the C locale, which in msvcrt cannot be UTF-8 (its bug 95048), and throws on
// text that is no Unicode, in either direction. A damaged file may hold such a name, and so may a folder. The two
// functions that it calls are replaced, in our programs alone, by ones that put U+FFFD there.
#include "core/base/platform/windows/api.h"

#include <codecvt>
#include <locale>

namespace {

template <typename From, typename To>
std::codecvt_base::result convert(std::basic_string<To> (*converted)(std::basic_string_view<From>), const From* from,
                                  const From* fromEnd, const From*& fromNext, To* to, To* toEnd, To*& toNext) {
    const std::basic_string<To> text = converted({from, fromEnd});
    const bool fits = std::ssize(text) <= toEnd - to;
    fromNext = fits ? fromEnd : from;
    toNext = fits ? std::ranges::copy(text, to).out : to;
    return fits ? std::codecvt_base::ok : std::codecvt_base::partial;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
std::codecvt_base::result std::codecvt<wchar_t, char, std::mbstate_t>::do_in(state_type& /*state*/, const char* from,
                                                                             const char* fromEnd, const char*& fromNext,
                                                                             wchar_t* to, wchar_t* toEnd,
                                                                             wchar_t*& toNext) const {
    return convert(ember::windows::toWide, from, fromEnd, fromNext, to, toEnd, toNext);
}

std::codecvt_base::result std::__codecvt_utf8_utf16_base<wchar_t>::do_out(state_type& /*state*/, const wchar_t* from,
                                                                          const wchar_t* fromEnd,
                                                                          const wchar_t*& fromNext, char* to,
                                                                          char* toEnd, char*& toNext) const {
    return convert(ember::windows::toUtf8, from, fromEnd, fromNext, to, toEnd, toNext);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
