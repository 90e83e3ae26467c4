#include "ui/run/input_choice.h"

#include "core/base/error.h"

namespace ember::ui {
namespace {

Tensor tensorFor(const InputChoice& choice, const InputChoices& all, Progress& progress) {
    switch (choice.source) {
    case InputChoice::Source::File:
        if (choice.file.empty())
            fail(ErrorCode::InvalidArgument, "no file is chosen", "Drop one on the input, or pick another source.");
        return runtime::inputFromFile(choice.file, choice.input, choice.image, progress);
    case InputChoice::Source::Typed: return runtime::inputFromText(choice.text, choice.input, all.sizes);
    case InputChoice::Source::Drawn: return runtime::inputFromPicture(choice.drawing, choice.input, choice.image);
    case InputChoice::Source::Random: break;
    }
    return runtime::randomInput(choice.input, all.seed, all.sizes);
}

}  // namespace

runtime::Inputs InputChoices::make(Progress& progress) const {
    runtime::Inputs inputs;
    for (const InputChoice& choice : each) {
        Result<Tensor> tensor = attempt([&] { return tensorFor(choice, *this, progress); });
        if (!tensor && tensor.error().place.empty() && !tensor.error().offset)
            tensor.error().place = "input '" + choice.input.name + "'";
        inputs.emplace(choice.input.name, orThrow(std::move(tensor)));
    }
    return inputs;
}

}  // namespace ember::ui
