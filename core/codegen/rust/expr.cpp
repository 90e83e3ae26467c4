#include "core/codegen/rust/expr.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <cfloat>
#include <cmath>
#include <span>

namespace ember::codegen {
namespace {

using Form = Expr::Form;

enum Precedence { Lowest, Comparing, Additive, Multiplicative, Casting, Unary, Postfix };

Precedence precedenceOf(const Expr& expr) {
    switch (expr.form) {
    case Form::Range:
    case Form::Closure: return Lowest;
    case Form::Binary:
        return isOneOf(expr.text, {"+", "-"})        ? Additive
               : isOneOf(expr.text, {"*", "/", "%"}) ? Multiplicative
                                                     : Comparing;
    case Form::Cast: return Casting;
    case Form::Prefix: return Unary;
    case Form::Atom: return expr.text.starts_with('-') ? Unary : Postfix;
    default: return Postfix;
    }
}

std::string listText(std::span<const Expr> items) {
    std::string text;
    for (const Expr& item : items)
        text += (text.empty() ? "" : ", ") + flatText(item);
    return text;
}

}  // namespace

Expr Expr::method(std::string name, std::vector<Expr> arguments) const {
    arguments.insert(arguments.begin(), *this);
    return {Form::Method, std::move(name), std::move(arguments)};
}

Expr Expr::member(std::string name) const {
    return {Form::Member, std::move(name), {*this}};
}

Expr Expr::as(std::string type) const {
    return {Form::Cast, std::move(type), {*this}};
}

void Expr::visit(const std::function<void(const Expr&)>& act) const {
    act(*this);
    for (const Expr& inner : args)
        inner.visit(act);
}

void Expr::change(const std::function<void(Expr&)>& act) {
    for (Expr& inner : args)
        inner.change(act);
    act(*this);
}

std::size_t Expr::count(const std::function<bool(const Expr&)>& matches) const {
    std::size_t found = 0;
    visit([&](const Expr& part) { found += matches(part) ? 1 : 0; });
    return found;
}

Expr atom(std::string text) {
    return {Form::Atom, std::move(text)};
}

Expr call(std::string function, Exprs arguments) {
    return {Form::Call, std::move(function), std::move(arguments)};
}

Expr array(Exprs elements) {
    return {Form::List, {}, std::move(elements)};
}

Expr vec(Exprs elements) {
    return {Form::List, "vec!", std::move(elements)};
}

Expr tuple(Exprs elements) {
    return {Form::Tuple, {}, std::move(elements)};
}

Expr binary(Expr left, std::string op, Expr right) {
    return {Form::Binary, std::move(op), {std::move(left), std::move(right)}};
}

Expr prefix(std::string op, Expr operand) {
    return {Form::Prefix, std::move(op), {std::move(operand)}};
}

Expr range(Expr start, Expr end) {
    return {Form::Range, {}, {std::move(start), std::move(end)}};
}

Expr variable(std::size_t id) {
    return {.form = Form::Variable, .id = id};
}

Expr device() {
    return {Form::Device};
}

Expr setting(std::string name, std::uint64_t value) {
    return {.form = Form::Setting, .text = std::move(name), .id = value};
}

Expr integer(std::int64_t value) {
    if (value == INT64_MAX || value == INT64_MIN)
        return atom(value > 0 ? "i64::MAX" : "i64::MIN");
    return atom(std::to_string(value) + (value > INT32_MAX || value < INT32_MIN ? "_i64" : ""));
}

Expr real(double value) {
    if (std::isnan(value))
        return atom("f32::NAN");
    if (std::isinf(value))
        return atom(value > 0 ? "f32::INFINITY" : "f32::NEG_INFINITY");
    if (std::abs(value) == FLT_MAX)
        return atom(value > 0 ? "f32::MAX" : "f32::MIN");
    const bool isSingle = std::abs(value) < FLT_MAX && static_cast<float>(value) == value;
    std::string text = isSingle ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
    const std::size_t exponent = text.find('e');
    if (exponent == std::string::npos)
        return atom(text.find('.') == std::string::npos ? text + ".0" : text);
    return atom(fmt::format("{}e{}", text.substr(0, exponent), std::stoi(text.substr(exponent + 1))));
}

Expr stringLiteral(std::string_view text) {
    const std::string valid = isValidUtf8(text) ? std::string(text) : printable(text);
    std::string literal = "\"";
    for (std::size_t position = 0; position < valid.size();) {
        std::uint32_t code = static_cast<unsigned char>(valid[position++]);
        if (code >= 0x80) {
            const int following = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
            code &= 0x3FU >> following;
            for (int count = 0; count < following && position < valid.size(); ++count)
                code = code << 6 | (static_cast<unsigned char>(valid[position++]) & 0x3FU);
        }
        if (code == '"' || code == '\\')
            literal += '\\';
        literal +=
            code >= ' ' && code <= '~' ? std::string(1, static_cast<char>(code)) : fmt::format("\\u{{{:x}}}", code);
    }
    return atom(literal + '"');
}

Expr parenthesised(Expr expr) {
    expr.change([](Expr& outer) {
        const auto wrapBelow = [&](std::size_t index, int least) {
            if (precedenceOf(outer.args[index]) < least)
                outer.args[index] = {Form::Parens, {}, {outer.args[index]}};
        };
        if (outer.form == Form::Method || outer.form == Form::Member || outer.form == Form::Cast ||
            outer.form == Form::Prefix || outer.form == Form::Binary)
            wrapBelow(0, precedenceOf(outer) + (outer.form == Form::Prefix ? 1 : 0));
        if (outer.form == Form::Binary)
            wrapBelow(1, precedenceOf(outer) + 1);
    });
    return expr;
}

std::string flatText(const Expr& expr) {
    const std::span args(expr.args);
    switch (expr.form) {
    case Form::Atom: return expr.text;
    case Form::Call: return fmt::format("{}({})", expr.text, listText(args));
    case Form::Method: return fmt::format("{}.{}({})", flatText(args[0]), expr.text, listText(args.subspan(1)));
    case Form::Member: return fmt::format("{}.{}", flatText(args[0]), expr.text);
    case Form::List: return fmt::format("{}[{}]", expr.text, listText(args));
    case Form::Tuple:
    case Form::Parens: return fmt::format("({})", listText(args));
    case Form::Binary: return fmt::format("{} {} {}", flatText(args[0]), expr.text, flatText(args[1]));
    case Form::Prefix: return expr.text + flatText(args[0]);
    case Form::Cast: return fmt::format("{} as {}", flatText(args[0]), expr.text);
    case Form::Range: return fmt::format("{}..{}", flatText(args[0]), flatText(args[1]));
    case Form::Closure: return fmt::format("{} {}", expr.text, flatText(args[0]));
    case Form::Variable: return fmt::format("${}", expr.id);
    case Form::Borrowed: return fmt::format("&${}", expr.id);
    case Form::Field: return fmt::format("self.${}", expr.id);
    case Form::Device: return "&device";
    case Form::Setting: break;
    }
    return std::to_string(expr.id);
}

}  // namespace ember::codegen
