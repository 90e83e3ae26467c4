#include "core/base/text.h"
#include "core/codegen/blocks.h"
#include "core/codegen/rust/names.h"
#include "core/graph/scopes.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ember::codegen {
namespace {

/// As "mobilenet_v2", whose digit does not count blocks.
bool endsInVersion(std::string_view name) {
    return name.substr(0, name.find_last_not_of("0123456789") + 1).ends_with("_v");
}

/// From the last word of the path: "Layer" for "encoder.layers.3". Where that is taken, the word before it helps.
std::string nameFor(std::string_view path, std::map<std::string, std::string>& taken) {
    const auto isTaken = [&](const std::string& name) { return !isFreeTypeName(name) || taken.contains(name); };
    std::vector<std::string> words;
    for (const std::string_view step : split(path, '.')) {
        if (parseIndex(step) && !words.empty() && words.back().ends_with('s') && !words.back().ends_with("ss"))
            words.back().pop_back();
        else if (!parseIndex(step))
            words.push_back(camelCase(identifier(endsInVersion(step) ? std::string(step) : stemOf(step), "block")));
    }
    if (words.empty())
        words.emplace_back("Block");
    std::string name = words.back();
    const std::string outer = words.size() > 1 ? words[words.size() - 2] : "";
    if (isTaken(name) && outer != name && !(taken.contains(name) && taken[name] == outer))
        name.insert(0, outer);
    name = numbered(isFreeTypeName(name) ? name : name + "Block", isTaken);
    taken[name] = outer;
    return name;
}

void chooseNames(Structure& structure) {
    const auto pathOf = [&](std::size_t type) -> const std::string& {
        return structure.blocks[structure.types[type].blocks[0]].path;
    };
    std::vector<std::size_t> outerFirst(structure.types.size() - 1);
    std::iota(outerFirst.begin(), outerFirst.end(), 0);
    std::ranges::stable_sort(outerFirst, {}, [&](std::size_t type) { return std::ranges::count(pathOf(type), '.'); });
    std::map<std::string, std::string> taken;  // each name with the word before it
    for (const std::size_t type : outerFirst)
        structure.types[type].name = nameFor(pathOf(type), taken);
    structure.types.back().name = "Model";
}

void writeConstructorCall(Member& member, const std::string& type, Exprs arguments) {
    arguments.push_back(atom("device"));
    member.type = type + "<B>";
    member.init = call(type + "::new", std::move(arguments));
    if (member.blocks.size() == 1)
        return;
    member.type = fmt::format("Vec<{}>", member.type);
    member.init = range(integer(0), setting("count", member.blocks.size()))
                      .method("map", {{Expr::Form::Closure, "|_|", {member.init}}})
                      .method("collect");
}

/// One place for a number in `new`, with its value in each block of the type.
struct Column {
    std::string name;
    std::vector<std::size_t> values;
};

std::vector<Column> columnsOf(const Structure& structure, const BlockType& type) {
    std::vector<Column> columns;
    for (const std::size_t block : type.blocks) {
        std::size_t next = 0;
        for (const Member& member : structure.blocks[block].members) {
            member.init.visit([&](const Expr& part) {
                if (part.form != Expr::Form::Setting)
                    return;
                if (next == columns.size())
                    columns.push_back({part.text});
                columns[next++].values.push_back(part.id);
            });
        }
    }
    return columns;
}

/// The columns that vary, each once. A size that is both read and written is named for neither.
std::vector<Column> parametersAmong(const std::vector<Column>& columns) {
    std::vector<Column> parameters;
    for (const Column& column : columns) {
        if (std::ranges::count(column.values, column.values[0]) == std::ssize(column.values))
            continue;
        const auto same = std::ranges::find(parameters, column.values, &Column::values);
        if (same == parameters.end())
            parameters.push_back(column);
        else if (same->name != column.name && same->name.starts_with("channels_"))
            same->name = "channels";
        else if (same->name != column.name && same->name.starts_with("d_"))
            same->name = "d_model";
    }
    std::set<std::string> taken;
    for (Column& parameter : parameters) {
        parameter.name = numbered(parameter.name, [&](const std::string& name) { return taken.contains(name); });
        taken.insert(parameter.name);
    }
    return parameters;
}

}  // namespace

void nameTypes(Structure& structure) {
    chooseNames(structure);
    std::vector<Exprs> arguments(structure.blocks.size());
    for (BlockType& type : structure.types) {
        for (const std::size_t block : type.blocks) {
            for (Member& member : structure.blocks[block].members) {
                if (!member.blocks.empty())
                    writeConstructorCall(member, structure.types[structure.blocks[member.blocks[0]].type].name,
                                         arguments[member.blocks[0]]);
            }
        }
        const std::vector<Column> columns = columnsOf(structure, type);
        const std::vector<Column> parameters = parametersAmong(columns);
        for (const Column& parameter : parameters) {
            type.settings.push_back(parameter.name);
            for (std::size_t each = 0; each < type.blocks.size(); ++each)
                arguments[type.blocks[each]].push_back(setting(parameter.name, parameter.values[each]));
        }
        auto column = columns.begin();
        for (Member& member : structure.blocks[type.blocks[0]].members) {
            member.init.change([&](Expr& part) {
                if (part.form != Expr::Form::Setting)
                    return;
                const auto parameter = std::ranges::find(parameters, (column++)->values, &Column::values);
                part = atom(parameter != parameters.end() ? parameter->name : std::to_string(part.id));
            });
        }
    }
}

}  // namespace ember::codegen
