#include "ui/run/input_choice.h"

#include "core/base/error.h"

namespace ember::ui {
namespace {

api::InputSource sourceOf(const InputChoice& choice, Progress& progress) {
    const Value& input = choice.input;
    switch (choice.source) {
    case InputChoice::Source::File:
        if (choice.file.empty())
            fail(ErrorCode::InvalidArgument, "no file is chosen", "Drop one on the input, or pick another source.");
        return {input, api::inputFromFile(choice.file, input, choice.image, progress)};
    case InputChoice::Source::Typed: return {input, choice.text};
    case InputChoice::Source::Drawn: return {input, media::inputFromPicture(choice.drawing, input, choice.image)};
    case InputChoice::Source::Random: break;
    }
    return {input};
}

}  // namespace

std::vector<api::InputSource> InputChoices::read(Progress& progress) const {
    std::vector<api::InputSource> sources;
    for (const InputChoice& choice : each) {
        Result<api::InputSource> source = attempt([&] { return sourceOf(choice, progress); });
        if (!source && source.error().place.empty() && !source.error().offset)
            source.error().place = "input '" + choice.input.name + "'";
        sources.push_back(orThrow(std::move(source)));
    }
    return sources;
}

}  // namespace ember::ui
