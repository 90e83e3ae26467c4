#pragma once

#include <string_view>
#include <vector>

namespace ember::exported {

/// A Python expression over sizes, as guards and sympy write them. It points into its text.
struct Formula {
    enum class Kind {
        Number,
        Name,      ///< "s0", "True"
        Input,     ///< `L['x'].size()[0]`. The operands are the steps: x, size, 0.
        Operator,  ///< `word` is a sign, "not", "and", "or" or "if". The operands are in the order of the text.
        Call,      ///< `word` is the function's name without its module.
    };

    Kind kind = Kind::Name;
    std::string_view word;
    std::vector<Formula> operands;
    std::string_view text;
    std::size_t depth = 0;
};

/// Fails with Unsupported or LimitExceeded.
Formula parseFormula(std::string_view text);

}  // namespace ember::exported
