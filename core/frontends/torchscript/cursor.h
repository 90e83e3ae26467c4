#pragma once

#include "core/frontends/torchscript/script_graph.h"
#include "core/frontends/torchscript/source.h"

#include <fmt/format.h>

namespace ember::torchscript {

/// Walks through the tokens of one statement.
class Cursor {
public:
    explicit Cursor(const Line& line) : m_rest(line.tokens) {}

    bool atEnd() const { return m_rest.empty(); }
    bool sees(std::string_view text, std::size_t ahead = 0) const {
        return ahead < m_rest.size() && m_rest[ahead].text == text;
    }
    bool takes(std::string_view text) { return sees(text) && (next(), true); }
    const Token& next() {
        if (atEnd())
            unexpected();
        return std::exchange(m_rest, m_rest.subspan(1)).front();
    }
    void expect(std::string_view text) {
        if (!takes(text))
            unexpected();
    }
    std::string_view name() {
        if (atEnd() || m_rest[0].kind != Token::Kind::Name)
            unexpected();
        return next().text;
    }
    /// A type's text, without spaces.
    std::string type() {
        std::string text;
        for (int depth = 0; depth > 0 || !(sees(",") || sees(")") || sees("=")); text += next().text)
            depth += sees("[") ? 1 : sees("]") ? -1 : 0;
        return text;
    }
    /// Takes "a =" or "a, b, =" if the statement starts so.
    std::vector<std::string_view> targets(bool& unpacks) {
        std::vector<std::string_view> names;
        for (Cursor trial = *this; !trial.atEnd() && trial.m_rest[0].kind == Token::Kind::Name;) {
            names.push_back(trial.name());
            if (trial.takes(":"))
                trial.type();
            const bool hasComma = trial.takes(",");
            if (trial.takes("=")) {
                unpacks = hasComma || names.size() > 1;
                *this = trial;
                return names;
            }
            if (!hasComma)
                break;
        }
        return {};
    }
    [[noreturn]] void unexpected() const {
        refuse(atEnd() ? "the statement ends early"
                       : fmt::format("'{}' is not expected", m_rest[0].text.substr(0, 40)));
    }

private:
    std::span<const Token> m_rest;
};

}  // namespace ember::torchscript
