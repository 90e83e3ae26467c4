#include "core/base/error.h"

#include <new>

namespace ember {

std::string Error::message() const {
    std::string text = file;
    const auto addPlace = [&text](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
    if (offset)
        addPlace("byte " + std::to_string(*offset));
    if (!place.empty())
        addPlace(place);
    text += (text.empty() ? "" : ": ") + cause + ".";
    return remedy.empty() ? text : text + " " + remedy;
}

Failure::Failure(Error error) : m_error(std::move(error)), m_message(m_error.message()) {}

void fail(Error error) {
    throw Failure(std::move(error));
}

void fail(ErrorCode code, std::string cause, std::string remedy) {
    fail({.code = code, .cause = std::move(cause), .remedy = std::move(remedy)});
}

Error currentError(const std::string& file) {
    Error error;
    try {
        throw;
    } catch (const Failure& failure) {
        error = failure.error();
    } catch (const std::bad_alloc&) {
        error = {.code = ErrorCode::LimitExceeded,
                 .cause = "there is not enough memory",
                 .remedy = "Close other programs and try again."};
    } catch (const std::exception& exception) {
        error = {.cause = std::string("unexpected failure: ") + exception.what(),
                 .remedy = "This is a fault in Emberscope; please report it."};
    }
    if (error.file.empty())
        error.file = file;
    return error;
}

}  // namespace ember
