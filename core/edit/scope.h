#pragma once

#include "core/edit/flat_tree.h"
#include "core/edit/pattern.h"
#include "core/tensor/views.h"

#include <functional>

namespace ember {

/// What an edit acts on: the tensor or module at its `path`, or all whose paths its `match` is found in.
class Scope {
public:
    enum class Default { Refuse, Everything };

    /// `path`, `match` and then the edit's own parameters.
    static std::vector<Parameter> parametersWith(std::vector<Parameter> own);
    /// "fc.weight", "/bias$/" or "the model".
    static std::string describe(const Arguments& arguments);

    explicit Scope(const Arguments& arguments, Default whenAbsent = Default::Refuse);

    bool has(const std::string& path) const;
    /// False where nothing at or below `path` can be in scope.
    bool mayHold(std::string_view path) const;
    /// Whether the scope spells out this tensor's own name, rather than taking it along with others.
    bool singlesOut(const std::string& path) const;
    /// A name that may refer to the groups of `match`, as it comes out for the tensor at `path`.
    std::string nameFor(const std::string& path, const std::string& name) const;
    /// `what` completes "there is no …": "tensor", "float tensor".
    [[noreturn]] void refuseAsEmpty(std::string_view what) const;

private:
    std::string m_path;
    std::string m_expression;
    std::optional<Pattern> m_pattern;
};

using TensorChange = std::function<Tensor(const std::string& path, const Tensor& tensor)>;

/// Which of the tensors in a scope an edit is meant for, so that a whole model can be scaled without its counters and
/// masks. `kind` counts only if some tensor is of it, and `roles` not for a tensor that the scope is aimed at.
struct Targets {
    std::optional<Kind> kind;
    std::vector<TensorRole> roles;  ///< Empty for all.
    bool dependsOnPath = false;     ///< Otherwise tied tensors are changed once, and stay tied.
};
/// Floats that are learnt.
Targets weights();

/// The tensors in scope. Refuses if there are none.
Children tensorsIn(const Draft& draft, const Scope& scope);
/// Changes the tensors in scope, and refuses if there are none. The tree shares all else with the one before.
void changeTensors(Draft& draft, const Scope& scope, const Targets& targets, const TensorChange& change);

using Witness = std::shared_ptr<CastWitness>;
/// Makes a tensor whose values may leave its dtype's range. Refuses where any overflows, and warns where any vanishes.
Tensor watched(Draft& draft, const std::string& path, const std::function<Tensor(Witness)>& make);

/// An axis that may count from the end. Refuses one that the tensor lacks.
std::size_t axisOf(const Tensor& tensor, std::int64_t axis);
/// Refuses a negative one.
std::uint64_t sizeFrom(std::int64_t number, std::string_view name);
/// The argument `unsaved`, by which an edit takes other files as their tabs show them.
Parameter unsavedParameter();
/// The edit's other file number `index`, with its unsaved edits. The draft takes over its omissions and guesses.
Snapshot openOther(Draft& draft, const Arguments& arguments, const std::string& file, std::size_t index = 0);
/// `other`, ported where the draft has the other layout. The draft takes over what is guessed of the path `part`.
Snapshot inLayoutOf(Draft& draft, Snapshot other, const std::string& part = {});
/// The file that an argument names, without its folders.
std::string fileNameIn(const Arguments& arguments, std::string_view name);

}  // namespace ember
