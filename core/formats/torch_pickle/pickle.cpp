#include "core/formats/torch_pickle/pickle.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/torch_pickle/code_points.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <unordered_map>

namespace ember::pickle {
namespace {

using Type = Object::Type;

constexpr std::string_view what = "the pickle";
constexpr Limit nameLength{"bytes in the name of a Python class", 1024};
constexpr Limit integerLength{"bytes in a Python integer", 4096};

/// The decimal digits of a little-endian two's complement number of any length.
std::string decimalOf(ByteSpan stored) {
    const bool negative = !stored.empty() && std::to_integer<int>(stored.back()) >= 0x80;
    std::string digits(1, 0);  // the least significant first
    const auto multiplyAndAdd = [&digits](int factor, int carry) {
        for (std::size_t index = 0; index < digits.size() || carry != 0; ++index, carry /= 10) {
            digits.resize(std::max(digits.size(), index + 1));
            carry += digits[index] * factor;
            digits[index] = static_cast<char>(carry % 10);
        }
    };
    for (const std::byte byte : std::views::reverse(stored))
        multiplyAndAdd(256, std::to_integer<int>(negative ? ~byte : byte));
    multiplyAndAdd(1, int{negative});
    for (char& digit : digits)
        digit += '0';
    return (negative ? "-" : "") + std::string(digits.rbegin(), digits.rend());
}

/// Protocol 0 writes text in Latin-1, with \u and \U for the rest, and Python 2's strings as their `repr`.
std::optional<std::string> unescaped(std::string_view spelt, bool isUnicode) {
    std::string text;
    for (std::size_t at = 0; at < spelt.size(); ++at) {
        std::uint32_t point = static_cast<unsigned char>(spelt[at]);
        const char next = point == '\\' && at + 1 < spelt.size() ? spelt[at + 1] : '\0';
        const std::size_t digits = isUnicode ? (next == 'u' ? 4 : next == 'U' ? 8 : 0) : next == 'x' ? 2 : 0;
        if (digits > 0) {
            const std::string_view hex = spelt.substr(at + 2, digits);
            if (std::from_chars(hex.data(), hex.data() + hex.size(), point, 16).ptr - hex.data() !=
                std::ptrdiff_t(digits))
                return std::nullopt;
            at += 1 + digits;
        } else if (point == '\\') {
            const std::size_t known = std::string_view("\\'\"nrt").find(next);
            if (isUnicode || known == std::string_view::npos)
                return std::nullopt;
            point = static_cast<unsigned char>("\\'\"\n\r\t"[known]);
            ++at;
        }
        text += isUnicode ? utf8Of(point) : std::string(1, static_cast<char>(point));
    }
    return text;
}

}  // namespace

class Unpickler::Machine {
public:
    Machine(Unpickler& owner, ByteReader& reader) : m_owner(owner), m_reader(reader) {}

    const Object& run() {
        for (std::uint64_t steps = 1;; ++steps) {
            m_opcodeAt = m_reader.position();
            const Op op = m_op = m_reader.little<Op>(what);
            if (op == Op::Stop)
                return *pop();
            const std::uint64_t frameEnd = m_frameEnd;
            if (pushValue(op))
                top()->spelling = spelling();
            else if (!changeContainer(op) && !recordCall(op) && !keepBooks(op))
                refuse(fmt::format("the pickle has the opcode 0x{:02x}, which Python does not know",
                                   static_cast<int>(op)));
            // Python's two loaders disagree on what follows such a step.
            if (m_opcodeAt < frameEnd && m_reader.position() > frameEnd)
                refuse("a step of the pickle crosses the end of its frame");
            if (op == Op::Build && m_owner.m_afterBuild)
                m_owner.m_afterBuild(*top(), m_reader, m_owner.m_pool);
            if (steps % 4096 == 0) {
                m_owner.m_progress.checkCancelled();
                limits::treeNodes.check(std::max({m_owner.objects().size(), m_stack.size(), m_marks.size()}));
            }
        }
    }

private:
    [[noreturn]] void refuse(std::string cause) const { failCorrupt(m_opcodeAt, std::move(cause)); }
    [[noreturn]] void lack(std::string cause) const {
        fail({.code = ErrorCode::Unsupported,
              .offset = m_opcodeAt,
              .cause = std::move(cause),
              .remedy = "Save the object again with plain pickle.dump."});
    }

    template <typename T>
    T number() {
        return m_reader.little<T>(what);
    }
    std::string_view line() {
        const std::size_t length = m_reader.bytes().text().substr(m_reader.position()).find('\n');
        const std::string_view text = asText(m_reader.take(std::min(length, m_reader.remaining()), what));
        m_reader.take(1, what);
        return text;
    }
    std::string_view keep(std::string text) { return m_owner.m_pool.keep(std::move(text)); }
    /// The present opcode, and what has been read of its operands.
    std::string_view spelling() const {
        return m_reader.bytes().text().substr(m_opcodeAt, m_reader.position() - m_opcodeAt);
    }
    Object* make(Object object) {
        object.op = m_op;
        return m_owner.m_pool.make(std::move(object));
    }

    bool push(Object* object) {
        m_stack.push_back(object);
        return true;
    }
    bool push(Object object) { return push(make(std::move(object))); }
    Object* top() const {
        if (m_stack.size() <= (m_marks.empty() ? 0 : m_marks.back()))
            refuse("the pickle takes a value from an empty stack");
        return m_stack.back();
    }
    Object* pop() {
        Object* object = top();
        m_stack.pop_back();
        return object;
    }
    Items popSome(std::size_t count) {
        Items objects(count);
        std::generate(objects.rbegin(), objects.rend(), [this] { return pop(); });
        return objects;
    }
    Items popToMark() {
        if (m_marks.empty())
            refuse("the pickle closes a sequence that it did not open");
        Items objects = popSome(m_stack.size() - m_marks.back());
        m_marks.pop_back();
        return objects;
    }

    bool pushInt(std::int64_t value) { return push({.type = Type::Int, .integer = value}); }
    bool pushString(Type type, std::uint64_t length) {
        return push({.type = type, .text = asText(m_reader.take(length, what))});
    }
    bool pushDecimal(std::string_view digits) {
        if (digits == "00" || digits == "01")
            return push({.type = Type::Bool, .integer = digits == "01"});
        digits = digits.substr(0, digits.find('L'));
        std::int64_t value = 0;
        const bool fits = std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc();
        return fits ? pushInt(value) : push({.type = Type::LongInt, .text = digits});
    }
    bool pushLong(std::uint64_t length) {
        integerLength.check(length);
        return pushDecimal(keep(decimalOf(m_reader.take(length, what))));
    }
    bool pushEscaped(Op op) {
        std::string_view spelt = line();
        const bool isQuoted =
            spelt.size() > 1 && spelt.front() == spelt.back() && (spelt[0] == '\'' || spelt[0] == '"');
        if (op == Op::String && isQuoted)
            spelt = spelt.substr(1, spelt.size() - 2);
        std::optional<std::string> text = unescaped(spelt, op == Op::Unicode);
        if (!text || (op == Op::String && !isQuoted))
            refuse("the pickle has a string that Python would not write so");
        return push({.type = Type::Text, .text = keep(std::move(*text))});
    }
    template <typename Number>
    Number numberInLine() {
        const std::optional<Number> value = parseNumber<Number>(line());
        if (!value)
            refuse("the pickle has a number that Python would not write so");
        return *value;
    }

    bool pushValue(Op op) {
        switch (op) {
        case Op::None: return push(Object());
        case Op::NewTrue:
        case Op::NewFalse: return push({.type = Type::Bool, .integer = op == Op::NewTrue});
        case Op::Int:
        case Op::Long: return pushDecimal(line());
        case Op::BinInt: return pushInt(number<std::int32_t>());
        case Op::BinInt1: return pushInt(number<std::uint8_t>());
        case Op::BinInt2: return pushInt(number<std::uint16_t>());
        case Op::Long1: return pushLong(number<std::uint8_t>());
        case Op::Long4: return pushLong(number<std::uint32_t>());
        case Op::BinFloat: return push({.type = Type::Float, .real = m_reader.big<double>(what)});
        case Op::Float: return push({.type = Type::Float, .real = numberInLine<double>()});
        case Op::String:
        case Op::Unicode: return pushEscaped(op);
        case Op::NextBuffer:
        case Op::ReadOnlyBuffer: lack("the pickle keeps its arrays out of band, and they are not in the file");
        case Op::ShortBinString:
        case Op::ShortBinUnicode: return pushString(Type::Text, number<std::uint8_t>());
        case Op::BinString:
        case Op::BinUnicode: return pushString(Type::Text, number<std::uint32_t>());
        case Op::BinUnicode8: return pushString(Type::Text, number<std::uint64_t>());
        case Op::ShortBinBytes: return pushString(Type::Binary, number<std::uint8_t>());
        case Op::BinBytes: return pushString(Type::Binary, number<std::uint32_t>());
        case Op::BinBytes8:
        case Op::ByteArray8: return pushString(Type::Binary, number<std::uint64_t>());
        default: return false;
        }
    }

    bool append(const Items& objects) {
        top()->items.insert(top()->items.end(), objects.begin(), objects.end());
        return true;
    }
    bool setItems(const Items& objects) {
        if (objects.size() % 2 != 0)
            refuse("the pickle has a key without a value");
        for (std::size_t index = 0; index < objects.size(); index += 2)
            top()->entries.emplace_back(objects[index], objects[index + 1]);
        return true;
    }

    bool changeContainer(Op op) {
        switch (op) {
        case Op::EmptyTuple: return push({.type = Type::Tuple});
        case Op::Tuple1:
        case Op::Tuple2:
        case Op::Tuple3:
            return push(
                {.type = Type::Tuple, .items = popSome(static_cast<int>(op) - static_cast<int>(Op::Tuple1) + 1)});
        case Op::Tuple: return push({.type = Type::Tuple, .items = popToMark()});
        case Op::EmptyList: return push({.type = Type::List});
        case Op::List: return push({.type = Type::List, .items = popToMark()});
        case Op::EmptySet: return push({.type = Type::Set});
        case Op::FrozenSet: return push({.type = Type::Set, .items = popToMark()});
        case Op::EmptyDict: return push({.type = Type::Dict});
        case Op::Dict: {
            const Items objects = popToMark();
            return push({.type = Type::Dict}) && setItems(objects);
        }
        case Op::Append: return append(popSome(1));
        case Op::Appends:
        case Op::AddItems: return append(popToMark());
        case Op::SetItem: return setItems(popSome(2));
        case Op::SetItems: return setItems(popToMark());
        default: return false;
        }
    }

    Object* global(std::string_view module, std::string_view name) {
        nameLength.check(module.size() + name.size());
        return make(
            {.type = Type::Global, .integer = std::ssize(module), .text = keep(fmt::format("{}.{}", module, name))});
    }
    Object* globalFromLines() {
        const std::string_view module = line();
        Object* object = global(module, line());
        object->spelling = m_op == Op::Global ? spelling() : keep("c" + std::string(spelling().substr(1)));
        return object;
    }
    bool pushCall(const Object* callable, const Object* arguments, const Object* keywords = nullptr) {
        return push({.type = Type::Call, .callable = callable, .arguments = arguments, .keywords = keywords});
    }

    bool recordCall(Op op) {
        switch (op) {
        case Op::Global: return push(globalFromLines());
        case Op::StackGlobal: {
            const Items parts = popSome(2);
            if (parts[0]->type != Type::Text || parts[1]->type != Type::Text)
                refuse("the pickle computes the name of what it imports");
            return push(global(parts[0]->text, parts[1]->text));
        }
        case Op::Reduce:
        case Op::NewObj:
        case Op::NewObjEx: {
            const Items parts = popSome(op == Op::NewObjEx ? 3 : 2);
            return pushCall(parts[0], parts[1], op == Op::NewObjEx ? parts[2] : nullptr);
        }
        case Op::Inst: return pushCall(globalFromLines(), make({.type = Type::Tuple, .items = popToMark()}));
        case Op::Obj: {
            const Items parts = popToMark();
            if (parts.empty())
                refuse("the pickle makes an object of no class");
            return pushCall(parts[0], make({.type = Type::Tuple, .items = {parts.begin() + 1, parts.end()}}));
        }
        case Op::Build: {
            const Object* state = pop();
            top()->state = state;
            return true;
        }
        case Op::Ext1:
        case Op::Ext2:
        case Op::Ext4: lack("the pickle imports by a code that only the program that wrote it knows");
        case Op::PersId:
            return push({.type = Type::Persistent, .arguments = make({.type = Type::Text, .text = line()})});
        case Op::BinPersId: return push({.type = Type::Persistent, .arguments = pop()});
        default: return false;
        }
    }

    bool recall(std::uint64_t key) {
        const auto found = m_memo.find(key);
        if (found == m_memo.end())
            refuse(fmt::format("the pickle recalls value {}, which it did not store", key));
        return push(found->second);
    }
    bool remember(std::uint64_t key) {
        limits::treeNodes.check(m_memo.size());
        m_memo[key] = top();
        return true;
    }

    bool discard() {
        const Object* first = pop()->firstArgument();
        m_owner.m_metStateSetter |= first != nullptr && !m_stack.empty() && first == m_stack.back();
        return true;
    }

    bool openFrame() {
        const auto length = number<std::uint64_t>();
        if (m_opcodeAt < m_frameEnd)
            refuse("the pickle starts a frame inside another");
        // One that is cut short is found out by its steps, of which Python may have taken the first.
        m_frameEnd = m_reader.position() + std::min(length, m_reader.remaining());
        return true;
    }

    bool keepBooks(Op op) {
        switch (op) {
        case Op::Proto: m_owner.m_protocol = number<std::uint8_t>(); return true;
        case Op::Frame: return openFrame();
        case Op::Mark: m_marks.push_back(m_stack.size()); return true;
        case Op::Pop: return discard();
        case Op::PopMark: popToMark(); return true;
        case Op::Dup: return push(top());
        case Op::Get: return recall(numberInLine<std::uint32_t>());
        case Op::Put: return remember(numberInLine<std::uint32_t>());
        case Op::BinGet: return recall(number<std::uint8_t>());
        case Op::LongBinGet: return recall(number<std::uint32_t>());
        case Op::BinPut: return remember(number<std::uint8_t>());
        case Op::LongBinPut: return remember(number<std::uint32_t>());
        case Op::Memoize: return remember(m_memo.size());
        default: return false;
        }
    }

    Unpickler& m_owner;
    ByteReader& m_reader;
    Op m_op = Op::Stop;
    std::uint64_t m_opcodeAt = 0;
    std::uint64_t m_frameEnd = 0;
    std::vector<Object*> m_stack;
    std::vector<std::size_t> m_marks;
    std::unordered_map<std::uint64_t, Object*> m_memo;
};

const Object& Unpickler::load(ByteReader& reader) {
    return Machine(*this, reader).run();
}

}  // namespace ember::pickle
