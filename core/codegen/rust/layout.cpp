#include "core/codegen/rust/layout.h"

#include <algorithm>
#include <span>

namespace ember::codegen {
namespace {

using Form = Expr::Form;

constexpr std::size_t lineWidth = 100;
constexpr std::size_t tab = 4;

std::string newLine(std::size_t indent) {
    return '\n' + std::string(indent, ' ');
}

/// `beside` is the length of all else on its line.
std::string broken(const Expr& expr, std::size_t indent, std::size_t beside);

std::string itemsOf(std::span<const Expr> items, std::size_t indent) {
    const bool areNumbers = std::ranges::all_of(items, [](const Expr& item) { return flatText(item).size() <= 12; });
    std::string text;
    for (const Expr& item : items) {
        const bool sharesLine = areNumbers && !text.empty() && text.size() - text.rfind('\n') + 14 < lineWidth;
        text += (sharesLine ? " " : newLine(indent + tab)) + broken(item, indent + tab, indent + tab + 1) + ',';
    }
    return items.empty() ? text : text + newLine(indent);
}

std::string chainOf(const Expr& expr, std::size_t indent, std::size_t beside) {
    if (expr.form != Form::Method)
        return broken(expr, indent, beside);
    const Expr link = call('.' + expr.text, {expr.args.begin() + 1, expr.args.end()});
    return chainOf(expr.args[0], indent, beside) + newLine(indent + tab) + broken(link, indent + tab, indent + tab + 1);
}

std::string broken(const Expr& expr, std::size_t indent, std::size_t beside) {
    std::string flat = flatText(expr);
    if (beside + flat.size() <= lineWidth)
        return flat;
    switch (expr.form) {
    case Form::Method: return chainOf(expr, indent, beside);
    case Form::Call:
    case Form::Tuple: return expr.text + '(' + itemsOf(expr.args, indent) + ')';
    case Form::List: return expr.text + '[' + itemsOf(expr.args, indent) + ']';
    case Form::Parens: return '(' + broken(expr.args[0], indent, beside + 2) + ')';
    case Form::Binary:
        return broken(expr.args[0], indent, beside) + newLine(indent + tab) + expr.text + ' ' +
               broken(expr.args[1], indent + tab, indent + 2 * tab);
    default: return flat;
    }
}

}  // namespace

std::string layOut(std::string_view before, const Expr& value, std::string_view after, std::size_t indent) {
    return std::string(indent, ' ')
        .append(before)
        .append(broken(value, indent, indent + before.size() + after.size()))
        .append(after);
}

std::string layOutAssignment(const std::string& head, const Expr& value, std::size_t indent) {
    return layOut(head + " = ", value, ";", indent);
}

std::string layOutSignature(std::string head, const std::vector<std::string>& parameters, const std::string& result) {
    Exprs atoms(parameters.size());
    std::ranges::transform(parameters, atoms.begin(), atom);
    return layOut("", call(std::move(head), std::move(atoms)), " -> " + result + " {", tab);
}

}  // namespace ember::codegen
