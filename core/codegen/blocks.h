#pragma once

#include "core/codegen/program.h"

namespace ember::codegen {

/// A field under its final name: one of Burn's modules, a constant, a block, or a Vec of blocks.
struct Member : Field {
    std::string name;
    std::vector<std::size_t> blocks;
};

/// One of the model's own modules. The Field expressions of its body count its members.
struct Block {
    std::string path;
    std::vector<Member> members;
    std::vector<std::size_t> parameters;  ///< Variables.
    std::vector<std::size_t> results;
    std::vector<Statement> body;
    std::size_t type = 0;

    bool hasWeights() const;
};

/// A struct. Its blocks have the same members and statements, and differ at most in the numbers that `new` takes.
/// The first of them has those names in the place of the numbers.
struct BlockType {
    std::string name;
    std::vector<std::size_t> blocks;
    std::vector<std::string> settings;
};

/// Inner blocks and types come first, so the last of each is the model's.
struct Structure {
    std::vector<Block> blocks;
    std::vector<BlockType> types;
};

/// Makes a block of each scope that has several layers and keeps them to itself, and a loop of equal blocks in a row.
Structure structureOf(const Program& program, const Target& target, Progress& progress);
/// Names the structs, and writes the calls of their `new`.
void nameTypes(Structure& structure);
/// The tensors of the model's block as Burn saves them.
NodePtr recordOf(const Structure& structure, const Target& target);

/// "layer" for "layer.3"; any other path is left as it is.
std::string_view withoutIndex(std::string_view path);

}  // namespace ember::codegen
