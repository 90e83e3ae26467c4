#include "ui/run/input_roles.h"

#include "core/api/running/model_settings.h"

namespace ember::ui {
namespace {

std::string maskOf(const Model& model, Progress& progress) {
    // What is wrong with a tokenizer is told by the run.
    if (const auto tokenizer = attempt([&] { return media::tokenizerOf(model, progress); })) {
        for (const auto& [name, token] : (*tokenizer)->namedTokens()) {
            if (name == "mask_token")
                return token;
        }
    }
    return "[MASK]";
}

TypedTexts exampleFor(const Model& model, Progress& progress) {
    const api::ModelSettings settings(model);
    const std::string_view task = settings.task();
    if (api::wantsPair(model))
        return {"Where does Ada live?", "Ada is an engineer. She lives in London with her cat."};
    if (api::outputNamed(model, "sentence_embedding") || !api::outputNamed(model, "logits"))
        return {.first = "The cat sat on the mat.\nA kitten is lying on a rug.\nShare prices fell on Monday.",
                .isOneALine = !api::outputNamed(model, "prediction_logits")};
    if (task.ends_with("ForMaskedLM"))
        return {"The capital of France is " + maskOf(model, progress) + "."};
    if (task.ends_with("ForTokenClassification"))
        return {"Ada Lovelace lived in London."};
    return {task.ends_with("Classification") ? "What a wonderful film!" : "The capital of France is"};
}

}  // namespace

std::vector<InputRole> rolesOf(const Model& model, Progress& progress) {
    const Value* text = api::textInputOf(model);
    std::optional<media::Preprocessor> preprocessor;
    std::vector<InputRole> roles;
    for (const Value& input : model.graph->requiredInputs()) {
        progress.checkCancelled();
        InputRole& role = roles.emplace_back(InputRole{input});
        if (text && text->name == input.name) {
            role.kind = InputRole::Kind::Text;
            role.example = exampleFor(model, progress);
        } else if (api::takesSound(input, model)) {
            role.kind = InputRole::Kind::Sound;
        } else if (api::isImplied(input, model)) {
            role.kind = InputRole::Kind::Implied;
        } else if (media::imageLayoutOf(input.type)) {
            role.preprocessor = preprocessor ? *preprocessor : preprocessor.emplace(media::preprocessorOf(model));
        }
    }
    return roles;
}

}  // namespace ember::ui
