#include "core/codegen/rust/names.h"

#include "core/base/text.h"
#include "core/model/rust_names.h"

#include <algorithm>

namespace ember::codegen {
namespace {

/// Names that our code or Burn's derive macros use beside the fields and variables.
constexpr std::string_view ownNames =
    "burn content determinants device devices larger_of mapper module num_params phantom position record "
    "replace_where serde smaller_of std suppress_boxes union visitor wrap_indices";
constexpr std::string_view ownTypes =
    "Box Clone Copy Debug Default Display Err Fn From Into Item Mapper Model None Ok Option Output Result Self Send "
    "Sized Some String Sync ToBackendTypes Vec Visitor";

constexpr std::pair<std::string_view, std::string_view> exports[] = {
    {"burn::backend", "Flex NdArray"},
    {"burn::module", "Module ModuleMapper Param ParamId"},
    {"burn::nn",
     "BatchNorm BatchNormConfig Dropout DropoutConfig Embedding EmbeddingConfig GroupNorm GroupNormConfig Initializer "
     "InstanceNorm InstanceNormConfig LayerNorm LayerNormConfig Linear LinearConfig Lstm LstmConfig LstmState PRelu "
     "LocalResponseNorm LocalResponseNormConfig Rnn RnnConfig RnnState PReluConfig PaddingConfig1d PaddingConfig2d "
     "PaddingConfig3d RmsNorm RmsNormConfig"},
    {"burn::nn::activation", "ActivationConfig"},
    {"burn::nn::conv", "Conv1d Conv1dConfig Conv2d Conv2dConfig Conv3d Conv3dConfig ConvTranspose1d "
                       "ConvTranspose1dConfig ConvTranspose2d ConvTranspose2dConfig ConvTranspose3d "
                       "ConvTranspose3dConfig"},
    {"burn::nn::gru", "Gru GruConfig"},
    {"burn::nn::interpolate", "Interpolate1d Interpolate1dConfig Interpolate2d Interpolate2dConfig InterpolateMode"},
    {"burn::nn::pool", "AdaptiveAvgPool1d AdaptiveAvgPool1dConfig AdaptiveAvgPool2d AdaptiveAvgPool2dConfig AvgPool1d "
                       "AvgPool1dConfig AvgPool2d AvgPool2dConfig MaxPool1d MaxPool1dConfig MaxPool2d MaxPool2dConfig"},
    {"burn::record",
     "DoublePrecisionSettings FullPrecisionSettings HalfPrecisionSettings NamedMpkFileRecorder RecorderError"},
    {"burn::store", "ModuleRecord RecordError"},
    {"burn::tensor",
     "Bool Device Distribution Element ElementConversion IndexingUpdateOp Int Tensor TensorData module"},
    {"burn::tensor::activation", "celu elu gelu gelu_approximate hard_sigmoid hard_swish leaky_relu log_softmax mish "
                                 "relu selu shrink sigmoid silu softmax softsign thresholded_relu"},
    {"burn::tensor::backend", "Backend"},
    {"burn::tensor::ops",
     "ConvOptions ConvTransposeOptions DeformConvOptions GridSampleOptions GridSamplePaddingMode PadMode"},
    {"burn_store", "BurnpackError BurnpackStore ModuleSnapshot"},
    {"std::marker", "PhantomData"},
    {"std::path", "Path PathBuf"},
};

/// Empty for a name that is not imported.
std::string_view moduleOf(std::string_view name) {
    static const auto modules = [] {
        std::map<std::string_view, std::string_view> byName;
        for (const auto& [module, names] : exports) {
            for (const std::string_view each : split(names, ' '))
                byName[each] = module;
        }
        return byName;
    }();
    const auto found = modules.find(name);
    return found != modules.end() ? found->second : std::string_view();
}

/// Modules and functions come before types, and a list in braces last, as is usual in Rust.
std::string sortKey(std::string_view segment) {
    return (segment.starts_with('{') ? '3' : isUpper(segment.front()) ? '2' : '1') + std::string(segment);
}

}  // namespace

std::string snakeCase(std::string_view text) {
    std::string words;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (!isWordCharacter(text[at]) || text[at] == '_')
            continue;
        const char before = at > 0 ? text[at - 1] : ' ';
        const bool startsWord = !isWordCharacter(before) || before == '_' || (isUpper(text[at]) && isLower(before));
        if (startsWord && !words.empty())
            words += '_';
        words += text[at];
    }
    return toLowerAscii(words);
}

std::string identifier(std::string_view text, std::string_view fallback, std::size_t longest) {
    std::string name = snakeCase(text);
    for (const bool isLong = name.size() > longest;
         name.size() > longest || (isLong && isDigit(name.front()) && name.find('_') != std::string::npos);) {
        const std::size_t next = name.find('_');
        name = next == std::string::npos ? name.substr(0, longest) : name.substr(next + 1);
    }
    if (name.empty())
        name = fallback;
    else if (isDigit(name.front()))
        name = (std::string(fallback) + '_' + name).substr(0, longest);
    return isRustKeyword(name) || isInWordList(name, ownNames) || !moduleOf(name).empty() ? name + '_' : name;
}

std::string camelCase(std::string_view text) {
    std::string name;
    const std::string words = snakeCase(text);
    for (const std::string_view word : split(words, '_')) {
        if (!word.empty())
            name.append(1, isLower(word[0]) ? static_cast<char>(word[0] - 'a' + 'A') : word[0]).append(word.substr(1));
    }
    return name;
}

bool isFreeTypeName(std::string_view name) {
    // Burn's macros declare these two beside each module, and have type parameters of one letter.
    return name.size() > 1 && isUpper(name[0]) && !name.ends_with("Record") && !name.ends_with("RecordItem") &&
           !isInWordList(name, ownTypes) && moduleOf(name).empty();
}

std::string numbered(const std::string& name, const std::function<bool(const std::string&)>& isTaken) {
    const std::string stem = isDigit(name.back()) && isLower(name.front()) ? name + '_' : name;
    std::string candidate = name;
    for (std::size_t number = 2; isTaken(candidate); ++number)
        candidate = stem + std::to_string(number);
    return candidate;
}

std::string withoutBackend(std::string_view code) {
    constexpr std::pair<std::string_view, std::string_view> replacements[] = {
        {"<B: Backend>", ""}, {"<B: Backend, ", "<"}, {"::<B>", ""},
        {"<B>", ""},          {"<B, ", "<"},          {"B::Device", "Device"}};
    std::string text;
    while (!code.empty()) {
        const auto* found =
            std::ranges::find_if(replacements, [&](const auto& each) { return code.starts_with(each.first); });
        const std::string_view kept = code.substr(0, code.starts_with("//") ? code.find('\n') : 1);
        const bool isKept = found == std::end(replacements);
        text += isKept ? kept : found->second;
        code.remove_prefix(isKept ? kept.size() : found->first.size());
    }
    return text;
}

void Imports::scan(std::string_view line) {
    for (std::size_t at = 0; at < line.size() && !line.substr(at).starts_with("//");) {
        std::size_t end = at;
        while (end < line.size() && isWordCharacter(line[end]))
            ++end;
        if (end > at && (at == 0 || (line[at - 1] != '.' && line[at - 1] != ':')))
            add(line.substr(at, end - at));
        if (line[at] == '"') {
            for (end = at + 1; end < line.size() && line[end] != '"';)
                end += line[end] == '\\' ? 2 : 1;
            ++end;
        }
        at = std::max(end, at + 1);
    }
    if (line.find(".elem") != std::string_view::npos && line.find(".elem()") != line.find(".elem::<"))
        add("ElementConversion");
}

void Imports::add(std::string_view name) {
    if (const std::string_view module = moduleOf(name); !module.empty())
        m_names[std::string(module)].emplace(name);
}

std::vector<std::string> Imports::lines() const {
    std::map<std::vector<std::string>, std::string> sorted;
    for (const auto& [module, names] : m_names) {
        std::vector<std::string> key;
        for (const std::string_view segment : split(module, ':')) {
            if (!segment.empty())
                key.push_back(sortKey(segment));
        }
        key.push_back(sortKey(names.size() == 1 ? *names.begin() : "{"));
        std::vector<std::string> members(names.begin(), names.end());
        std::ranges::sort(members, {}, sortKey);
        const std::string list = join(members, ", ");
        sorted[key] = "use " + module + "::" + (names.size() == 1 ? list : '{' + list + '}') + ';';
    }
    std::vector<std::string> lines;
    lines.reserve(sorted.size());
    for (const auto& [key, line] : sorted)
        lines.push_back(line);
    return lines;
}

}  // namespace ember::codegen
