#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/record/encoders.h"
#include "core/formats/burn/record/tensor_data.h"

#define MSGPACK_NO_BOOST
#include <msgpack/pack.hpp>

#include <bit>

namespace ember::burn {
namespace {

void appendBigEndian(std::string& bytes, std::uint64_t value, int size) {
    for (int shift = (size - 1) * 8; shift >= 0; shift -= 8)
        bytes += static_cast<char>(value >> shift);
}

/// The stream that msgpack's packer writes to.
struct Appender {
    std::string& bytes;
    void write(const char* data, std::size_t size) { bytes.append(data, size); }
};
using Packer = msgpack::packer<Appender>;

std::uint32_t checkedLength(std::uint64_t length) {
    if (length > UINT32_MAX)
        fail(ErrorCode::LimitExceeded,
             "a tensor of " + formatBytes(length) + " is more than the 4 GiB that MessagePack can hold in one value",
             "Write a .bpk or .bin file instead.");
    return length;
}

void packScalar(std::string& bytes, const Scalar& scalar) {
    Appender appender{bytes};
    Packer packer(appender);
    std::visit(
        [&]<typename T>(const T& value) {
            if constexpr (std::is_same_v<T, bool>) {
                value ? packer.pack_true() : packer.pack_false();
            } else if constexpr (std::is_same_v<T, std::int64_t>) {
                packer.pack_int64(value);
            } else if constexpr (std::is_same_v<T, std::uint64_t>) {
                packer.pack_uint64(value);
            } else if constexpr (std::is_same_v<T, float>) {
                // The packer would write a whole float as an integer, and lose the sign of -0.0.
                bytes += '\xca';
                appendBigEndian(bytes, std::bit_cast<std::uint32_t>(value), 4);
            } else if constexpr (std::is_same_v<T, double>) {
                bytes += '\xcb';
                appendBigEndian(bytes, std::bit_cast<std::uint64_t>(value), 8);
            } else if constexpr (std::is_same_v<T, std::string>) {
                packer.pack_str(checkedLength(value.size()));
                bytes += value;
            } else {
                packer.pack_bin(checkedLength(value.size()));
                bytes += value.text();
            }
        },
        scalar);
}

class MessagePackEncoder final : public Encoder {
public:
    void null() override { output().addText("\xc0"); }
    void scalar(const Scalar& value) override {
        std::string bytes;
        packScalar(bytes, value);
        output().addText(bytes);
    }
    void marker() override { beginArray(0); }
    void beginMap(std::size_t count) override { header(&Packer::pack_map, count); }
    void key(std::string_view name) override { scalar(std::string(name)); }
    void beginArray(std::size_t count) override { header(&Packer::pack_array, count); }
    void byteString(const FileLayout& bytes) override {
        header(&Packer::pack_bin, bytes.size());
        output().append(bytes);
    }
    void valueList(const Tensor& tensor) override {
        beginArray(tensor.elementCount());
        const Tensor numbers = asListedNumbers(tensor);
        addEncodedChunks(output(), numbers, sizeOf(numbers.dtype()) + 1,
                         [dtype = numbers.dtype()](ByteSpan chunk, bool /*isFirst*/, std::string& encoded) {
                             for (std::size_t at = 0; at < chunk.size(); at += sizeOf(dtype))
                                 packScalar(encoded, scalarAt(dtype, &chunk[at]));
                         });
    }

private:
    void header(Packer& (Packer::*pack)(std::uint32_t), std::uint64_t count) {
        std::string bytes;
        Appender appender{bytes};
        Packer packer(appender);
        (packer.*pack)(checkedLength(count));
        output().addText(bytes);
    }
};

/// Our own, because nlohmann's ordered objects take quadratic time to fill, and an index can have 100,000 keys.
class CborEncoder final : public Encoder {
public:
    void null() override { output().addText("\xf6"); }
    void scalar(const Scalar& scalar) override {
        std::visit(
            [this]<typename T>(const T& value) {
                if constexpr (std::is_same_v<T, bool>) {
                    output().addText(value ? "\xf5" : "\xf4");
                } else if constexpr (std::is_same_v<T, std::int64_t>) {
                    header(value < 0 ? Negative : Unsigned, value < 0 ? ~value : value);
                } else if constexpr (std::is_same_v<T, std::uint64_t>) {
                    header(Unsigned, value);
                } else if constexpr (std::is_floating_point_v<T>) {
                    std::string bytes = "\xfb";
                    appendBigEndian(bytes, std::bit_cast<std::uint64_t>(static_cast<double>(value)), 8);
                    output().addText(bytes);
                } else if constexpr (std::is_same_v<T, std::string>) {
                    key(value);
                } else {
                    header(ByteString, value.size());
                    output().addShared(value);
                }
            },
            scalar);
    }
    void marker() override { null(); }
    void beginMap(std::size_t count) override { header(Map, count); }
    void key(std::string_view name) override {
        header(Text, name.size());
        output().addText(name);
    }
    void beginArray(std::size_t count) override { header(Array, count); }
    void byteString(const FileLayout& bytes) override {
        header(ByteString, bytes.size());
        output().append(bytes);
    }
    void valueList(const Tensor& /*tensor*/) override { fail(ErrorCode::Internal, "a burnpack has no value lists"); }

private:
    enum Major { Unsigned, Negative, ByteString, Text, Array, Map };

    void header(Major major, std::uint64_t value) {
        constexpr std::uint64_t firstSized = 24;
        const unsigned size =
            value < firstSized ? 0 : std::bit_ceil((static_cast<unsigned>(std::bit_width(value)) + 7) / 8);
        std::string bytes(1, static_cast<char>(major << 5 | (size == 0 ? value : firstSized + std::countr_zero(size))));
        appendBigEndian(bytes, value, static_cast<int>(size));
        output().addText(bytes);
    }
};

}  // namespace

std::unique_ptr<Encoder> messagePackEncoder() {
    return std::make_unique<MessagePackEncoder>();
}

std::unique_ptr<Encoder> cborEncoder() {
    return std::make_unique<CborEncoder>();
}

}  // namespace ember::burn
