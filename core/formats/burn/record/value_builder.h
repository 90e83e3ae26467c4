#pragma once

#include "core/base/diagnostic.h"
#include "core/base/platform/spill.h"
#include "core/base/progress.h"
#include "core/model/node.h"

#include <functional>

namespace ember::burn {

/// A long array of numbers, kept outside the heap because it is probably a tensor's data.
struct NumberRun {
    enum class Holds { Bytes, Integers, Reals, Bools };

    Holds holds = Holds::Integers;
    std::uint64_t offset = 0;  ///< Into Document::runData: one byte each for Bytes, else one f64.
    std::uint64_t count = 0;
    double lowest = 0;
    double highest = 0;
    bool hasNulls = false;                                       ///< They are kept as NaN.
    std::vector<std::pair<std::uint64_t, Scalar>> wideIntegers;  ///< By position: those that an f64 would round.
};

/// A MessagePack, JSON or CBOR value before anything is made of it: maps are Structs and arrays are Vecs.
struct Document {
    NodePtr root;
    std::vector<NumberRun> runs;
    Bytes runData;
    std::vector<std::string> unread;  ///< What the parser passed over, each as a noun phrase.

    /// The run that a node stands in for, or null.
    const NumberRun* runOf(const Node* node) const;
    /// The run's numbers as a vector of u8 or f64.
    Tensor numbersOf(const NumberRun& run) const;
    /// The run as the ordinary list that it replaced.
    NodePtr expanded(const NumberRun& run) const;
};

/// Turns a parser's events into a Document. Only arrays under the keys "bytes" and "value" become runs.
class ValueBuilder {
public:
    /// `position` tells how far the parser has come.
    ValueBuilder(Progress& progress, std::function<std::uint64_t()> position);

    void null();
    void scalar(Scalar value);
    void key(std::string name);
    /// `declared` is the number of entries where the file states it, so that too many are refused before they are read.
    void beginMap(std::uint64_t declared = 0);
    void beginArray(std::uint64_t declared = 0);
    void end();

    /// The keys and indices that lead to the value being read, for errors.
    std::string path() const;
    Document finish();

private:
    struct Open {
        NodeKind kind;
        Children children;
        std::uint64_t pathLength = 0;
        std::string key;
    };

    void begin(NodeKind kind);
    void add(NodePtr node);
    bool addToRun(const Scalar* value);
    void abandonRun();
    void tick();

    Progress& m_progress;
    std::function<std::uint64_t()> m_position;
    std::vector<Open> m_open;
    std::uint64_t m_nodes = 0;
    std::uint64_t m_pathBytes = 0;
    std::uint64_t m_textBytes = 0;
    std::uint64_t m_events = 0;
    Document m_document;
    Spill m_runData;
    std::optional<NumberRun> m_run;
    std::vector<std::byte> m_pending;  ///< The end of the open run; a short run is all here, and can be taken back.
};

/// Byte strings stay where they are.
Document parseMessagePack(const Bytes& bytes, Progress& progress);
/// Also takes the bare NaN and Infinity that Python writes, and adds a warning if it met them.
Document parseJson(const Bytes& text, Progress& progress, Diagnostics& warnings);
/// `offset` is where the bytes lie in their file.
Document parseCbor(const Bytes& bytes, std::uint64_t offset, Progress& progress);

}  // namespace ember::burn
