#include "core/frontends/exported/formula.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"

#include <algorithm>
#include <array>

namespace ember::exported {
namespace {

using Kind = Formula::Kind;

/// Python's operators, the loosest first.
constexpr std::array<std::string_view, 12> levels{"if",  "or",       "and", "not", "== != <= >= < >", "|", "^", "&",
                                                  "+ -", "* / // %", "- +", "**"};
constexpr std::size_t notLevel = 3;
constexpr std::size_t comparisonLevel = 4;
constexpr std::size_t signLevel = 10;

class Parser {
public:
    explicit Parser(std::string_view text) : m_text(text) { next(); }

    Formula whole() {
        Formula formula = expression(0);
        expect("");
        return formula;
    }

private:
    std::string_view next() {
        const std::string_view taken = m_token;
        m_end = m_start + taken.size();
        m_start = std::min(m_text.find_first_not_of(' ', m_end), m_text.size());
        const std::string_view rest = m_text.substr(m_start);
        std::size_t length = isInWordList(rest.substr(0, 2), "== != <= >= // **") ? 2 : 1;
        if (rest.starts_with('\'')) {
            length = std::min(rest.find('\'', 1), rest.size()) + 1;
        } else if (!rest.empty() && isWordCharacter(rest[0])) {
            const auto continuesNumber = [&] {
                return rest[length] == '.' || (rest[length - 1] == 'e' && (rest[length] == '-' || rest[length] == '+'));
            };
            while (length < rest.size() && (isWordCharacter(rest[length]) || (isDigit(rest[0]) && continuesNumber())))
                ++length;
        }
        m_token = rest.substr(0, length);
        return taken;
    }

    bool takes(std::string_view token) { return m_token == token && (next(), true); }
    void expect(std::string_view token) {
        if (!takes(token))
            unexpected();
    }
    [[noreturn]] static void unexpected() { fail(ErrorCode::Unsupported, "the formula cannot be read"); }

    Formula made(Kind kind, std::string_view word, std::vector<Formula> operands, std::size_t start) const {
        std::size_t depth = 0;
        for (const Formula& operand : operands)
            depth = std::max(depth, operand.depth + 1);
        limits::nesting.check(depth);
        return {kind, word, std::move(operands), m_text.substr(start, m_end - start), depth};
    }

    /// The level of the next token as an operator between two operands.
    std::size_t levelOfNext() const {
        const auto has = [&](std::string_view words) { return !m_token.empty() && isInWordList(m_token, words); };
        return m_token == "not" ? levels.size() : std::ranges::find_if(levels, has) - levels.begin();
    }

    Formula expression(std::size_t loosest) {
        limits::nesting.check(++m_depth);
        const std::size_t start = m_start;
        Formula left = operand();
        for (std::size_t level = levelOfNext(); level >= loosest && level < levels.size(); level = levelOfNext()) {
            const std::string_view word = next();
            std::vector<Formula> operands;
            operands.push_back(std::move(left));
            operands.push_back(expression(word == "**" ? signLevel : level + 1));
            if (word == "if") {
                expect("else");
                operands.push_back(expression(0));
            }
            if (level == comparisonLevel && levelOfNext() == comparisonLevel)
                unexpected();  // PyTorch writes no chains
            left = made(Kind::Operator, word, std::move(operands), start);
        }
        --m_depth;
        return left;
    }

    Formula operand() {
        const std::size_t start = m_start;
        std::string_view word = next();
        std::vector<Formula> operands;
        if (word == "(") {
            Formula inner = expression(0);
            expect(")");
            return inner;
        }
        if (word == "not" || word == "-") {
            operands.push_back(expression(word == "not" ? notLevel : signLevel));
            return made(Kind::Operator, word, std::move(operands), start);
        }
        if (word.empty() || (!isWordCharacter(word[0]) && word[0] != '\''))
            unexpected();
        if (word == "L")
            return input(start);
        while (takes("."))
            word = next();
        if (!takes("("))
            return made(!word.empty() && isDigit(word[0]) ? Kind::Number : Kind::Name, unquoted(word), {}, start);
        for (; !takes(")"); takes(",")) {
            operands.push_back(expression(0));
            if (takes("=")) {  // such as `positive=True`
                operands.pop_back();
                next();
            }
        }
        return made(Kind::Call, word, std::move(operands), start);
    }

    Formula input(std::size_t start) {
        std::vector<Formula> steps;
        while (m_token == "[" || m_token == ".") {
            const bool isIndex = next() == "[";
            steps.push_back({.word = unquoted(next())});
            if (isIndex)
                expect("]");
            else if (takes("("))
                expect(")");
        }
        return made(Kind::Input, {}, std::move(steps), start);
    }

    static std::string_view unquoted(std::string_view word) {
        return word.size() > 1 && word[0] == '\'' ? word.substr(1, word.size() - 2) : word;
    }

    std::string_view m_text;
    std::string_view m_token;
    std::size_t m_start = 0;  ///< Of the next token.
    std::size_t m_end = 0;    ///< Of the one before it.
    std::size_t m_depth = 0;
};

}  // namespace

Formula parseFormula(std::string_view text) {
    return Parser(text).whole();
}

}  // namespace ember::exported
