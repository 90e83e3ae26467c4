#include "core/formats/torch_pickle/pickle.h"

#include "core/base/limits.h"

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
            if (pushValue(op))
                top()->spelling = spelling();
            else if (!changeContainer(op) && !recordCall(op) && !keepBooks(op))
                refuse(fmt::format("the pickle has the opcode 0x{:02x}, which torch.save does not write",
                                   static_cast<int>(op)));
            if (steps % 4096 == 0) {
                m_owner.m_progress.checkCancelled();
                limits::treeNodes.check(std::max({m_owner.objects().size(), m_stack.size(), m_marks.size()}));
            }
        }
    }

private:
    [[noreturn]] void refuse(std::string cause) const { failCorrupt(m_opcodeAt, std::move(cause)); }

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

    bool keepBooks(Op op) {
        switch (op) {
        case Op::Proto: m_owner.m_protocol = number<std::uint8_t>(); return true;
        case Op::Frame: m_reader.take(8, what); return true;
        case Op::Mark: m_marks.push_back(m_stack.size()); return true;
        case Op::Pop: return discard();
        case Op::PopMark: popToMark(); return true;
        case Op::Dup: return push(top());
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
    std::vector<Object*> m_stack;
    std::vector<std::size_t> m_marks;
    std::unordered_map<std::uint64_t, Object*> m_memo;
};

const Object& Unpickler::load(ByteReader& reader) {
    return Machine(*this, reader).run();
}

}  // namespace ember::pickle
