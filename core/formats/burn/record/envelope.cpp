#include "core/formats/burn/record/envelope.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace ember::burn {
namespace {

constexpr std::array<std::pair<std::string_view, std::string Envelope::*>, 5> fields{
    {{"float", &Envelope::floatName},
     {"int", &Envelope::intName},
     {"format", &Envelope::format},
     {"version", &Envelope::version},
     {"settings", &Envelope::settings}}};

/// From a Rust type name such as "half::binary16::f16".
std::optional<DType> elementNamed(std::string_view name) {
    name.remove_prefix(name.rfind(':') + 1);
    return name == "flex32" ? DType::F32 : dtypeNamed(name);
}

}  // namespace

std::optional<Envelope> Envelope::from(const Children& metadata) {
    Envelope envelope;
    for (const auto& [key, member] : fields) {
        const std::string* text = textOf(findChild(metadata, key));
        if (text == nullptr)
            return std::nullopt;
        envelope.*member = *text;
    }
    return envelope;
}

Envelope Envelope::of(std::string_view recorder, Precision precision, std::string version) {
    constexpr std::string_view floatNames[] = {"half::binary16::f16", "half::bfloat::bf16", "f32", "f64"};
    // Burn has no settings for bf16; the full ones load it exactly.
    constexpr std::string_view settingNames[] = {"Half", "Full", "Full", "Double"};
    const auto index = static_cast<std::size_t>(precision);
    const std::string settings = fmt::format("{}PrecisionSettings", settingNames[index]);
    return {std::string(floatNames[index]), std::string(nameOf(intTypeOf(precision))),
            fmt::format("burn_core::record::{}<burn_core::record::settings::{}>", recorder, settings),
            std::move(version), settings};
}

Children Envelope::entries() const {
    return transformed(
        fields, [this](const auto& field) { return Child{std::string(field.first), scalarNode(this->*field.second)}; });
}

std::optional<DType> Envelope::floatType() const {
    return elementNamed(floatName);
}

std::optional<DType> Envelope::intType() const {
    return elementNamed(intName);
}

std::optional<Precision> Envelope::precision() const {
    for (const Precision precision : {Precision::Half, Precision::BF16, Precision::Full, Precision::Double}) {
        if (floatType() == floatTypeOf(precision))
            return precision;
    }
    return std::nullopt;
}

DType intTypeOf(Precision precision) {
    return precision == Precision::Half ? DType::I16 : precision == Precision::Double ? DType::I64 : DType::I32;
}

std::vector<BurnRelease> releasesToTry(const std::optional<Envelope>& envelope) {
    const BurnRelease hint =
        std::min(envelope ? BurnRelease::parse(envelope->version).value_or(lastWithRecorders) : BurnRelease{7},
                 lastWithRecorders);
    std::vector<BurnRelease> releases;
    for (int minor = 7; minor <= lastWithRecorders.minor; ++minor)
        releases.push_back({minor});
    std::ranges::stable_sort(releases, {}, [hint](BurnRelease each) { return std::abs(each.minor - hint.minor); });
    return releases;
}

Dialect dialectOf(const std::optional<Envelope>& envelope, BurnRelease release) {
    if (!envelope)
        return {release};
    return {release, envelope->floatType().value_or(DType::F32), envelope->intType().value_or(DType::I32)};
}

}  // namespace ember::burn
