#include "core/media/chat/jinja/syntax.h"

#include <set>

namespace ember::media::jinja {
namespace {

using Form = Expression::Kind;
using Kind = Statement::Kind;

/// Jinja settles where a name comes from by its first mention in a scope, before the template runs.
class Scope {
public:
    Scope(Block& block, const Scope* outer) : m_block(block), m_outer(outer) {}

    void mention(const Expression& expression) {
        if (expression.kind == Form::Name)
            m_mentioned.insert(expression.name);
        for (const Expression& operand : expression.operands)
            mention(operand);
    }

    void settle() {
        visit(m_block, false);
        for (Statement* statement : m_inner) {
            for (Block& block : statement->blocks) {
                Scope inner(block, this);
                for (const Expression& expression : statement->expressions)
                    inner.mention(expression);
                inner.m_mentioned.insert({"loop", "caller", "varargs", "kwargs"});
                inner.settle();
            }
        }
    }

private:
    bool knows(const std::string& name) const {
        return m_mentioned.contains(name) || (m_outer != nullptr && m_outer->knows(name));
    }

    void set(const Expression& target, bool isInBranch) {
        if (target.kind == Form::Name && !isInBranch && !knows(target.name))
            m_block.ownNames.push_back(target.name);
        for (std::size_t index = 0; target.kind == Form::Tuple && index < target.operands.size(); ++index)
            set(target.operands[index], isInBranch);
        mention(target);
    }

    void visit(Block& block, bool isInBranch) {
        for (Statement& statement : block.statements) {
            const std::vector<Expression>& expressions = statement.expressions;
            if (statement.kind == Kind::Set) {
                mention(expressions[1]);
                set(expressions[0], isInBranch);
            } else if (statement.kind == Kind::For) {
                mention(expressions[1]);
            } else if (statement.kind == Kind::Macro) {
                set({.kind = Form::Name, .name = statement.name}, isInBranch);
            } else {
                for (const Expression& expression : expressions)
                    mention(expression);
            }
            if (statement.kind != Kind::If)
                m_inner.push_back(&statement);
            for (std::size_t index = 0; statement.kind == Kind::If && index < statement.blocks.size(); ++index)
                visit(statement.blocks[index], true);
        }
    }

    Block& m_block;
    const Scope* m_outer;
    std::set<std::string> m_mentioned;
    std::vector<Statement*> m_inner;
};

}  // namespace

void findOwnNames(Block& root) {
    Scope(root, nullptr).settle();
}

}  // namespace ember::media::jinja
