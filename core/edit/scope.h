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

/// Changes the tensors in scope, and refuses if there are none. With a `kind`, a scope that holds several kinds is
/// narrowed to that one, so that a whole model can be scaled without its counters.
void changeTensors(Draft& draft, const Scope& scope, std::optional<Kind> kind, const TensorChange& change);

using Witness = std::shared_ptr<CastWitness>;
/// Makes a tensor whose values may leave its dtype's range, and warns now of those that do.
Tensor watched(Draft& draft, const std::string& path, const std::function<Tensor(Witness)>& make);

/// An axis that may count from the end. Refuses one that the tensor lacks.
std::size_t axisOf(const Tensor& tensor, std::int64_t axis);
/// Refuses a negative one.
std::uint64_t sizeFrom(std::int64_t number, std::string_view name);
/// Another file that an edit names.
Snapshot openOther(const std::string& file, Progress& progress);
/// The file that an argument names, without its folders.
std::string fileNameIn(const Arguments& arguments, std::string_view name);

}  // namespace ember
