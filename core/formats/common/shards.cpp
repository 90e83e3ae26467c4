#include "core/formats/common/shards.h"

#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/mapped_file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/formats/common/companion.h"
#include "core/formats/common/json_tree.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace ember {
namespace {

namespace fs = std::filesystem;

constexpr auto fetchAgain = "The index and the shards do not belong together; download them all again.";

/// The names of the tensors that the index expects in each file.
std::map<std::string, std::set<std::string>> filesOf(const Node& index) {
    const Node* weightMap = index.find("weight_map");
    if (weightMap == nullptr || weightMap->kind != NodeKind::Struct)
        fail(ErrorCode::Corrupt, "the index has no 'weight_map' object", fetchAgain);
    std::map<std::string, std::set<std::string>> files;
    for (const Child& entry : weightMap->children) {
        const std::string* file = textOf(entry.node.get());
        if (file == nullptr)
            fail(ErrorCode::Corrupt, fmt::format("the index names no file for '{}'", entry.name), fetchAgain);
        files[*file].insert(entry.name);
    }
    return files;
}

std::vector<Children> splitBySize(const Children& tensors, std::uint64_t shardSize) {
    std::vector<Children> shards(1);
    std::uint64_t filled = 0;
    for (const Child& entry : tensors) {
        const std::uint64_t size = entry.node->tensor->storedSize();
        if (!shards.back().empty() && filled + size > shardSize) {
            shards.emplace_back();
            filled = 0;
        }
        shards.back().push_back(entry);
        filled += size;
    }
    return shards;
}

}  // namespace

bool isShardIndex(ByteSpan head, std::string_view extension) {
    std::string text = toLowerAscii(asText(head));
    if (hasByteOrderMark(head)) {
        // All that is looked for is ASCII, which these encodings only pad.
        std::erase_if(text, [](char letter) { return letter == '\0' || (letter & 0x80) != 0; });
    }
    const std::size_t start = text.find_first_not_of(" \t\r\n");
    return start != std::string::npos && text[start] == '{' &&
           text.find(fmt::format("{}\"", extension), text.find("\"weight_map\"")) != std::string::npos;
}

fs::path checkpointIn(const fs::path& folder, std::string_view suffix, std::string_view single) {
    std::vector<std::string> indexes;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
        if (std::string name = entry.path().filename().string(); hasExtension(name, suffix))
            indexes.push_back(std::move(name));
    }
    std::ranges::sort(indexes);
    if (indexes.size() > 1)
        fail(ErrorCode::InvalidArgument, "this folder holds several sharded models: " + listSome(indexes),
             "Open the index of the one that you mean.");
    if (!indexes.empty())
        return folder / indexes.front();
    return fs::exists(folder / single, error) ? folder / single : fs::path();
}

Model readShards(const ReadRequest& index, const ShardReader& readShard, Progress& progress) {
    const NodePtr root = parseJsonTree(decodeText(index.bytes).text());
    const auto files = filesOf(*root);
    progress.begin("Reading " + counted(files.size(), "shard"), files.size());
    std::optional<Model> whole;
    Children tensors;
    std::vector<std::string> unlisted;
    std::uint64_t size = 0;
    std::size_t done = 0;
    for (auto [name, expected] : files) {
        const fs::path path = companionFile(index.path, name);
        if (std::error_code error; !fs::exists(path, error))
            fail(ErrorCode::NotFound, fmt::format("the shard '{}' is missing", name), "Put it beside the index.");
        const Bytes bytes = mapFile(path);
        Model shard = orThrow(attempt([&] { return readShard(bytes); }, path.string()));
        for (Child& tensor : tensorsOf(shard.tree)) {
            if (expected.erase(tensor.name) == 0)
                unlisted.push_back(tensor.name);
            tensors.push_back(std::move(tensor));
        }
        if (!expected.empty())
            fail(ErrorCode::Corrupt,
                 fmt::format("the index places '{}' in '{}', which does not hold it", *expected.begin(), name),
                 fetchAgain);
        size += bytes.size();
        if (!whole)
            whole = std::move(shard);
        progress.reach(++done);
    }
    Model model = whole.value_or(Model());
    model.tree = treeFromDottedNames(std::move(tensors));
    model.origin.fileSize = size;
    if (!unlisted.empty())
        model.warnings.push_back("The shards hold tensors that the index does not list: " + listSome(unlisted) + ".");
    return model;
}

std::vector<PlannedFile> planShards(const Children& tensors, const fs::path& whole, std::uint64_t shardSize,
                                    const ShardWriter& writeShard) {
    const std::vector<Children> shards = splitBySize(tensors, shardSize);
    std::vector<PlannedFile> files;
    std::vector<std::string> lines;
    std::uint64_t total = 0;
    for (const Children& shard : shards) {
        const std::string name = fmt::format("{}-{:05}-of-{:05}{}", whole.stem().string(), files.size() + 1,
                                             shards.size(), whole.extension().string());
        files.push_back({whole.parent_path() / name, writeShard(shard)});
        for (const Child& entry : shard) {
            lines.push_back(fmt::format("    {}: {}", jsonString(entry.name), jsonString(name)));
            total += entry.node->tensor->storedSize();
        }
    }
    Blueprint index;
    index.addText(
        fmt::format("{{\n  \"metadata\": {{\n    \"total_size\": {}\n  }},\n  \"weight_map\": {{\n{}\n  }}\n}}\n",
                    total, join(lines, ",\n")));
    files.push_back({whole.string() + ".index.json", std::move(index)});
    return files;
}

}  // namespace ember
