#include "core/base/error.h"
#include "core/base/output.h"
#include "core/formats/burn/record/encoders.h"
#include "core/formats/burn/record/tensor_data.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <utility>

namespace ember::burn {
namespace {

void appendQuoted(std::string& json, std::string_view text) {
    json += '"';
    for (const char letter : text) {
        if (letter == '"' || letter == '\\')
            json += {'\\', letter};
        else if (static_cast<unsigned char>(letter) < ' ')
            json += fmt::format("\\u{:04x}", static_cast<int>(letter));
        else
            json += letter;
    }
    json += '"';
}

template <typename Number>
void appendNumber(std::string& json, Number value) {
    char digits[32];
    const std::string_view text(digits, std::to_chars(std::begin(digits), std::end(digits), value).ptr);
    json += text;
    if constexpr (std::is_floating_point_v<Number>) {
        if (!std::isfinite(value))
            fail(ErrorCode::Unsupported, "the record holds NaN or infinity, which Burn cannot read back from JSON",
                 "Write a .mpk or .bpk file, or replace those values first.");
        if (text.find_first_of(".e") == std::string_view::npos)
            json += ".0";
    }
}

void appendScalar(std::string& json, const Scalar& scalar) {
    std::visit(
        [&]<typename T>(const T& value) {
            if constexpr (std::is_same_v<T, bool>)
                json += value ? "true" : "false";
            else if constexpr (std::is_arithmetic_v<T>)
                appendNumber(json, value);
            else if constexpr (std::is_same_v<T, std::string>)
                appendQuoted(json, value);
        },
        scalar);
}

/// Passes bytes on as the members of a JSON array.
class DecimalOutput final : public Output {
public:
    DecimalOutput(Output& target, std::string separator, Progress& progress)
        : m_target(target), m_separator(std::move(separator)), m_progress(progress) {}

private:
    void put(ByteSpan bytes) override {
        std::string text;
        for (const std::byte byte : bytes) {
            text += std::string_view(m_separator).substr(std::exchange(m_isFirst, false) ? 1 : 0);
            appendNumber(text, static_cast<unsigned>(byte));
        }
        m_target.write(text);
        m_progress.advance(text.size());
    }

    Output& m_target;
    std::string m_separator;
    Progress& m_progress;
    bool m_isFirst = true;
};

/// Lays the text out as serde_json does.
class JsonEncoder final : public Encoder {
public:
    explicit JsonEncoder(bool pretty) : m_pretty(pretty) {}

    void null() override { output().addText("null"); }
    void scalar(const Scalar& value) override {
        if (const auto* bytes = std::get_if<Bytes>(&value)) {
            FileLayout shared;
            shared.addShared(*bytes);
            byteString(shared);
            return;
        }
        std::string text;
        appendScalar(text, value);
        output().addText(text);
    }
    void marker() override { null(); }
    void beginMap(std::size_t /*count*/) override { open("{"); }
    void key(std::string_view name) override {
        element();
        scalar(std::string(name));
        output().addText(m_pretty ? ": " : ":");
    }
    void endMap() override { close("}"); }
    void beginArray(std::size_t /*count*/) override { open("["); }
    void element() override { output().addText(separator().substr(std::exchange(m_isEmpty, false) ? 1 : 0)); }
    void endArray() override { close("]"); }

    void byteString(const FileLayout& bytes) override {
        open("[");
        m_isEmpty = bytes.size() == 0;
        const std::string between = separator();
        output().addProduced(bytes.size() * between.size() + bytes.size() * 5 / 2, FileLayout::Size::Estimated,
                             [bytes, between](Output& target, Progress& progress) {
                                 Progress unwatched;
                                 DecimalOutput decimals(target, between, progress);
                                 bytes.writeTo(decimals, unwatched);
                             });
        close("]");
    }
    void valueList(const Tensor& tensor) override {
        open("[");
        m_isEmpty = tensor.elementCount() == 0;
        const Tensor numbers = asListedNumbers(tensor);
        const auto encode = [dtype = numbers.dtype(), between = separator()](ByteSpan chunk, bool isFirst,
                                                                             std::string& text) {
            for (std::size_t at = 0; at < chunk.size(); at += sizeOf(dtype)) {
                text += std::string_view(between).substr(isFirst && at == 0 ? 1 : 0);
                appendScalar(text, scalarAt(dtype, &chunk[at]));
            }
        };
        addEncodedChunks(output(), numbers, separator().size() + sizeOf(numbers.dtype()) * 5 / 2, encode);
        close("]");
    }

private:
    /// A comma, and what follows it at the current depth.
    std::string separator() const { return m_pretty ? ",\n" + std::string(m_depth * 2, ' ') : ","; }
    void open(std::string_view bracket) {
        output().addText(bracket);
        ++m_depth;
        m_isEmpty = true;
    }
    void close(std::string_view bracket) {
        --m_depth;
        if (!std::exchange(m_isEmpty, false))
            output().addText(separator().substr(1));
        output().addText(bracket);
    }

    bool m_pretty;
    std::size_t m_depth = 0;
    bool m_isEmpty = false;
};

}  // namespace

std::unique_ptr<Encoder> jsonEncoder(bool pretty) {
    return std::make_unique<JsonEncoder>(pretty);
}

}  // namespace ember::burn
