#include "core/formats/burn/bincode/scan.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/reading.h"
#include "core/formats/burn/record/record_tree.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::burn {
namespace {

enum Tag : std::uint8_t { Group, Data, Id };

class StateReader {
public:
    StateReader(BincodeSkeleton& skeleton, Progress& progress)
        : m_skeleton(skeleton), m_reader(skeleton.file), m_schema(skeleton.dialect.release),
          m_decoder(m_reader, m_schema, skeleton.dialect, progress) {}

    NodePtr read(std::size_t depth = 0) {
        limits::nesting.check(depth);
        limits::treeNodes.check(++m_nodes);
        const auto tag = m_reader.little<std::uint8_t>();
        const std::uint64_t start = m_reader.position();
        if (tag == Id)
            return scalarNode(readString(m_reader, "a param id"));
        if (tag == Data) {
            NodePtr tensor = m_decoder.tensor(Kind::Float);
            m_skeleton.slots.push_back({start, start, m_reader.position(), tensor});
            return tensor;
        }
        if (tag != Group)
            failCorrupt(start - 1, "the state tree has a node of no known kind");
        Children children;
        for (std::uint64_t left = readVarint(m_reader); left > 0; --left) {
            std::string name = readString(m_reader, "a field's name");
            children.push_back({std::move(name), read(depth + 1)});
        }
        return groupNode(NodeKind::Struct, std::move(children));
    }

    std::uint64_t remaining() const { return m_reader.remaining(); }

private:
    BincodeSkeleton& m_skeleton;
    ByteReader m_reader;
    Schema m_schema;
    BincodeDecoder m_decoder;
    std::size_t m_nodes = 0;
};

}  // namespace

bool startsLikeState(std::string_view head) {
    const std::size_t length = head.size() > 3 ? static_cast<unsigned char>(head[2]) : 0;
    const auto isNameByte = [](char byte) { return byte >= '-' && byte <= 'z'; };
    return length > 0 && head.size() > 3 + length && head[0] == Group && head[1] != 0 &&
           std::ranges::all_of(head.substr(3, length), isNameByte) &&
           static_cast<unsigned char>(head[3 + length]) <= Id;
}

void readState(const Bytes& file, Model& model, BincodeSkeleton& skeleton, Progress& progress) {
    // The element type was the backend's, and is not recorded.
    std::optional<Error> furthest;
    std::size_t mostTensors = 0;
    for (const DType dtype : {DType::F32, DType::F16, DType::F64}) {
        skeleton = {.file = file, .dialect = {{6}, dtype}};
        StateReader reader(skeleton, progress);
        const Result<NodePtr> state = attempt([&] { return reader.read(); });
        if (!state) {
            if (!furthest || skeleton.slots.size() > mostTensors)
                furthest = state.error();
            mostTensors = std::max(mostTensors, skeleton.slots.size());
            continue;
        }
        NodePtr tree = recordTreeOfState(*state);
        std::map<const ElementSource*, std::string> pathOf;
        for (const Child& leaf : tensorsOf(tree))
            pathOf[leaf.node->tensor->source().get()] = leaf.name;
        for (Slot& slot : skeleton.slots)
            slot.path = pathOf[slot.node->tensor->source().get()];
        model.tree = std::move(tree);
        if (reader.remaining() > 0)
            noteUnread(model, counted(reader.remaining(), "byte") + " after the state");
        return;
    }
    fail(*furthest);
}

}  // namespace ember::burn
