#include "ui/document/forwarded.h"

#include "ui/document/forward_state.h"

namespace ember::ui {

api::Forwarded forwardedOf(const Document& document) {
    api::Forwarded model{
        .model = document.runnable(), .checkpoint = document.snapshot(), .forwardPass = document.forwardPass()};
    if (const auto& result = document.forward().result(); result && result->compiled)
        model.compiled = {result, &*result->compiled};
    if (const auto reading = document.forward().reading())
        model.settings = reading->settings;
    return model;
}

}  // namespace ember::ui
