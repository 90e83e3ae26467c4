#pragma once

#include <memory>
#include <string>

namespace re2 {
class RE2;
}

namespace ember {

/// A regular expression that is searched for in a path. It takes linear time, whatever it is.
class Pattern {
public:
    /// Fails with InvalidArgument, and says what is wrong with the expression.
    explicit Pattern(const std::string& expression);

    bool isFoundIn(const std::string& text) const;
    /// `text` with each match replaced. `$1`, `${1}` and `${name}` stand for a group, and `$$` for a dollar sign.
    /// Fails with InvalidArgument for a group that the expression lacks.
    std::string replaceIn(std::string text, const std::string& replacement) const;

private:
    std::string rewriteFor(const std::string& replacement) const;

    std::shared_ptr<const re2::RE2> m_expression;
};

}  // namespace ember
