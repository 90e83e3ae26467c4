#pragma once

#include "core/base/progress.h"
#include "core/model/param_id.h"
#include "core/tensor/tensor.h"

#include <functional>
#include <optional>
#include <variant>

namespace ember {

struct Node;
using NodePtr = std::shared_ptr<const Node>;

/// A node under the name that its parent gives it: a field, a decimal index, a map key or an enum's variant.
struct Child {
    std::string name;
    NodePtr node;
};
using Children = std::vector<Child>;

using Scalar = std::variant<bool, std::int64_t, std::uint64_t, float, double, std::string, Bytes>;

enum class NodeKind {
    None,    ///< An absent Option or an unsaved constant; files spell both as nil.
    Unit,    ///< Rust's `()`, where a schema tells it from None.
    Scalar,  ///< A number, a bool, a string or a byte string.
    Tensor,  ///< A bare tensor in a Burn record, such as an optimizer's moment.
    Param,   ///< A tensor of a model, with its id if the format has ids.
    Struct,
    Vec,  ///< Also any list of a file that does not tell Vec, array and tuple apart. Indices may have holes.
    Array,
    Tuple,
    Map,     ///< Keyed by data, such as param ids.
    Enum,    ///< One child, named after the variant.
    Opaque,  ///< Something that we show and cannot interpret; `typeName` says what. It may have children.
};

/// What a tensor is for. Only weights count as parameters, and are judged as learnt values are.
enum class TensorRole {
    Weight,
    Statistic,  ///< A norm's running mean or variance.
    Buffer,     ///< A mask, a table of positions, a counter.
    Scale,      ///< A scale or a zero point of quantisation.
    Setting,    ///< An operator's argument, such as the factors of a Resize.
};

/// Identifies a tensor of the tree through renames, casts and edits of its values. It is unique in the process and is
/// never saved. One node under two paths has one id.
enum class TensorId : std::uint64_t { None };

/// What a reader keeps for its own format's writer, such as the bytes that it does not understand.
struct FormatDetails : std::enable_shared_from_this<FormatDetails> {
    enum class Change { Structure, Port };

    virtual ~FormatDetails() = default;
    /// What is still true after the model's tree has changed in this way; may be null.
    virtual std::shared_ptr<const FormatDetails> after(Change /*change*/) const { return shared_from_this(); }
    /// Checks the checksums of all that the file holds, also outside the tree. Fails with Corrupt.
    virtual void verify(Progress& /*progress*/) const {}
};

/// One entry of the record tree. Nodes are immutable once shared, so snapshots share all that an edit leaves alone.
struct Node {
    NodeKind kind = NodeKind::None;
    Children children;
    std::optional<Scalar> scalar;
    std::optional<Tensor> tensor;  ///< Present for Tensor and Param.
    std::optional<ParamId> id;
    TensorId tensorId = TensorId::None;  ///< `makeNode` gives a new one to a tensor that has none.
    std::string typeName;       ///< Only where a file, a template or the user states it; see modules.h for guesses.
    bool dtypeGuessed = false;  ///< Old Burn records do not say whether a list of integers is a half or an int tensor.
    std::optional<DType> storedType;  ///< Of a number or a LongList's elements, where the file states a width.
    std::optional<TensorRole> role;   ///< Only where the file tells; see role.h for the rest.
    std::shared_ptr<const FormatDetails> details;

    bool isList() const { return kind == NodeKind::Vec || kind == NodeKind::Array || kind == NodeKind::Tuple; }
    /// The first child of that name, or null.
    const Node* find(std::string_view name) const;
    /// The tensor of the child of that name, or null.
    const Tensor* findTensor(std::string_view name) const;
};

NodePtr makeNode(Node node);
NodePtr noneNode();
NodePtr scalarNode(Scalar value);
NodePtr paramNode(Tensor tensor, std::optional<ParamId> id = std::nullopt);
NodePtr tensorNode(Tensor tensor);
NodePtr groupNode(NodeKind kind, Children children, std::string typeName = {});
/// Names the elements by their indices.
NodePtr listNode(NodeKind kind, std::vector<NodePtr> elements);

const Node* findChild(const Children& children, std::string_view name);
/// The string that a node holds, or null.
const std::string* textOf(const Node* node);
bool hasText(const Children& children, std::string_view name, std::string_view text);
/// The value of a node that holds an integer of zero or more.
std::optional<std::uint64_t> unsignedOf(const Node* node);

std::string_view nameOf(NodeKind kind);  ///< "Struct", "Vec"
/// The exact text of a scalar; a string is given as it is.
std::string formatScalar(const Scalar& scalar);
/// One line on any node: a scalar's text, "[1, 2, 3]", "f32 8 × 3", "32,000 items".
std::string formatValue(const Node& node);

/// The details of a list that has no children, as a node for each of its many scalars would take too much memory.
struct LongList final : FormatDetails {
    /// Gives the next element at each call.
    using Cursor = std::function<NodePtr()>;

    std::uint64_t length = 0;
    std::function<Cursor()> start;
};

/// The number of elements of any list.
std::uint64_t lengthOf(const Node& list);
/// Walks through any list, which has to outlive the cursor.
LongList::Cursor cursorOn(const Node& list);

}  // namespace ember
