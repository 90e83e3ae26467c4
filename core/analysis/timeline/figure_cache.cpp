#include "core/analysis/timeline/figure_cache.h"

#include "core/base/limits.h"
#include "core/base/platform/atomic_file.h"
#include "core/base/platform/file_system.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/sha256.h"
#include "core/base/text.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace ember {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr auto versionKey = "emberscope_figures";
constexpr int version = 1;
constexpr std::chrono::days longestUnused{180};
constexpr std::size_t hashLength = 32;

Json numberJson(double value) {
    return std::isfinite(value) ? Json(value) : Json(std::to_string(value));
}

double numberOf(const Json& json) {
    return json.is_string() ? parseNumber<double>(json.get<std::string>()).value_or(Statistics::none)
                            : json.get<double>();
}

std::uint64_t countOf(const Json& json) {
    if (!json.is_number_unsigned())
        failDamaged("a count in the remembered figures is no whole number");
    return json.get<std::uint64_t>();
}

Json pointJson(const TimelinePoint& point) {
    return {numberJson(point.norm), numberJson(point.change), numberJson(point.min), numberJson(point.max),
            point.nonFinite};
}

TimelinePoint pointOf(const Json& json) {
    return {numberOf(json.at(0)), numberOf(json.at(1)), numberOf(json.at(2)), numberOf(json.at(3)),
            countOf(json.at(4))};
}

FileStamp stampOf(const Json& json) {
    return {countOf(json.at("size")), static_cast<std::int64_t>(countOf(json.at("modified")))};
}

CachedCheckpoint checkpointOf(const Json& json) {
    if (countOf(json.at(versionKey)) != version)
        fail(ErrorCode::UnsupportedVersion, "these figures were stored by another version of Emberscope");
    CachedCheckpoint checkpoint{countOf(json.at("step")), json.at("file").get<std::string>(), stampOf(json),
                                json.at("series").get<std::string>()};
    if (const Json& previous = json.at("previous"); !previous.is_null())
        checkpoint.previous = {countOf(previous.at("step")), stampOf(previous)};
    if (const Json& log = json.at("log"); !log.is_null())
        checkpoint.log = {log.at("metric").get<std::string>(), countOf(log.at("length")), countOf(log.at("hash"))};
    checkpoint.figures.whole = pointOf(json.at("whole"));
    for (const Json& tensor : json.at("tensors")) {
        Shape shape;
        for (const Json& size : tensor.at("shape"))
            shape.push_back(countOf(size));
        elementCount(shape);  // holds it to the limits
        checkpoint.figures.tensors.push_back(
            {tensor.at("path").get<std::string>(), std::move(shape), pointOf(tensor.at("figures"))});
    }
    return checkpoint;
}

void removeUnused(const fs::path& runs) {
    for (const fs::directory_entry& run : entriesOf(runs)) {
        std::error_code ignored;
        if (run.path().filename().native().size() == hashLength && FileStamp::of(run).age() > longestUnused)
            removeTree(run, ignored);
    }
}

}  // namespace

std::string cacheText(const CachedCheckpoint& checkpoint) {
    Json json{{versionKey, version},
              {"step", checkpoint.step},
              {"file", checkpoint.name},
              {"size", checkpoint.stamp.size},
              {"modified", checkpoint.stamp.modified},
              {"series", checkpoint.series},
              {"previous", nullptr},
              {"log", nullptr},
              {"whole", pointJson(checkpoint.figures.whole)},
              {"tensors", Json::array()}};
    if (const auto& previous = checkpoint.previous)
        json["previous"] = {
            {"step", previous->step}, {"size", previous->stamp.size}, {"modified", previous->stamp.modified}};
    if (const auto& log = checkpoint.log)
        json["log"] = {{"metric", log->metric}, {"length", log->length}, {"hash", log->hash}};
    for (const TensorFigures& tensor : checkpoint.figures.tensors)
        json["tensors"].push_back(
            {{"path", tensor.path}, {"shape", tensor.shape}, {"figures", pointJson(tensor.point)}});
    return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

CachedCheckpoint parseCacheText(std::string_view text) {
    limits::headerBytes.check(text.size());
    try {
        return checkpointOf(Json::parse(text));
    } catch (const Json::exception&) {
        failDamaged("the remembered figures are damaged");
    }
}

FigureCache::FigureCache(const fs::path& cacheFolder, const fs::path& runFolder, Progress& progress) {
    std::error_code error;
    const fs::path run = realPath(runFolder, error);
    if (cacheFolder.empty() || error)
        return;
    HashingOutput hasher;
    hasher.write(run.string());
    m_folder = cacheFolder / "runs" / hasher.hash().substr(0, hashLength);
    setModified(m_folder, fs::file_time_type::clock::now(), error);
    removeUnused(m_folder.parent_path());
    for (const fs::directory_entry& file : entriesOf(m_folder)) {
        progress.checkCancelled();
        Result<CachedCheckpoint> read = attempt([&] { return parseCacheText(mapFile(file).text()); });
        if (read && fileOf(read->step) == file)
            m_entries.emplace(read->step, std::move(*read));
    }
}

fs::path FigureCache::fileOf(std::uint64_t step) const {
    return m_folder / (std::to_string(step) + ".json");
}

void FigureCache::put(CachedCheckpoint checkpoint) {
    if (!m_folder.empty()) {
        std::ignore = attempt([&] {
            fs::create_directories(m_folder);
            writeFileAtomically(fileOf(checkpoint.step), asBytes(cacheText(checkpoint)), Replace::Yes);
        });
    }
    const std::uint64_t step = checkpoint.step;
    m_entries.insert_or_assign(step, std::move(checkpoint));
}

void FigureCache::forget(std::uint64_t step) {
    if (std::error_code ignored; m_entries.erase(step) > 0 && !m_folder.empty())
        removeEntry(fileOf(step), ignored);
}

}  // namespace ember
