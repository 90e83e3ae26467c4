#pragma once

#include "core/model/model.h"

#include <set>

namespace ember {

/// Something in a file that Python acts on when it loads the file.
struct CodeUse {
    enum class Kind { Import, Program, Library, Keras, RemoteCode, Template, Unread };
    enum class Risk {
        Allowed,  ///< `torch.load` takes it with weights_only=True.
        Data,     ///< It does not, but the import is known to build only data.
        Code,     ///< It runs code that may do anything, and that sound files have too.
        Unknown,  ///< A part that could not be looked into.
        Odd,      ///< A pickle that is cut short, damaged, or unlike any that Python writes.
        System,   ///< It reaches for the system or the interpreter, which no model needs.
    };

    Kind kind = Kind::Import;
    Risk risk = Risk::Allowed;
    std::string name;   ///< "argparse.Namespace"; for `Unread`, the cause.
    std::string place;  ///< The first file or member that has it.
};

class CodeUses {
public:
    /// Each once, in the order found.
    const std::vector<CodeUse>& all() const { return m_all; }
    void add(CodeUse use);

    std::uint64_t pickles = 0;

private:
    std::vector<CodeUse> m_all;
    std::set<std::pair<CodeUse::Kind, std::string>> m_seen;
};

/// Looks through the pickles and the Keras configs of a model's files as they are on the disk. Nothing is run. Only
/// cancelling makes it fail: what cannot be read is among the uses.
void findLoadedCode(const Model& model, CodeUses& uses, Progress& progress);
/// The same for one file, which need not open as a model.
void findLoadedCode(const Bytes& file, const std::string& name, const Assets& beside, CodeUses& uses,
                    Progress& progress);

}  // namespace ember
