#include "core/api/edit_context.h"
#include "core/api/running/inputs.h"
#include "core/api/running/typed_values.h"
#include "core/base/platform/mapped_file.h"
#include "core/edit/edit_kind.h"
#include "core/edit/recipe.h"
#include "core/formats/burn/schema/rust_source.h"
#include "core/frontends/forward_pass.h"
#include "core/frontends/sketch/completion.h"
#include "core/media/scores.h"
#include "core/model/graph.h"
#include "core/model/summary.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

namespace ember::fuzz {
namespace {

using test::fixture;
using test::sourceFile;

Snapshot openFixture(const std::string& name) {
    return test::open(fixture(name));
}

void readRust(const Bytes& input) {
    static const std::array records{mapFile(fixture("burn/0.21/tree-full.bin")),
                                    mapFile(fixture("burn/0.13/mlp-half.bin")),
                                    mapFile(fixture("burn/0.16/state-full.bin"))};
    const OpenOptions options{scratchFile("rust/model.rs", input.span())};
    exercise(*test::openBytes(records[input.size() % records.size()], "model.bin", options));
}

Inputs projectSeeds() {
    Inputs seeds = filesIn(sourceFile("tests/interop/burn/src"), {".rs"});
    seeds.emplace_back(R"(#[macro_use] mod m; pub use m::{*, E::*, f as g}; extern crate self as own;
#[cfg(any(feature = "a", not(new)))] const N: usize = 1; #[cfg(feature = "b")] const N: usize = r#"2"#.len();
make!(pub S: u8 = 1, 2; T: [u8; 2] = 'x'); include!("m.rs"); cfg_if! { if #[cfg(unix)] { type A = own::S; } else { use S as A; } }
fn main() { macro_rules! add { ($x:ident $(+ $e:expr)?) => { let y = $x; 'a: { break 'a format!("{y}") } } } let y = g(); add!(y); }
@@#[macro_export] macro_rules! make { ($($v:vis $n:ident: $t:ty = $($l:literal),*);*) => { $($v struct $n($t); impl $n { fn f() { $($crate::g($l);)* } })* } }
pub enum E { A, B { x: u8 } } pub(super) fn f() { use super::*; matches!(A, E::B { x: 1..=2, .. } if cfg!(new)); }
@@[package]
name = "own"
[features]
default = ["a", "dep/x"]
a = []
b = ["a"]
[dependencies]
dep = { path = ".", package = "own", optional = true }
burn.workspace = true
[workspace]
members = ["*"]
dependencies.burn = "0.18"
)");
    return seeds;
}

/// The input is lib.rs, m.rs and Cargo.toml, with "@@" between them. Every body is parsed, and every path resolved.
void readProject(const Bytes& input) {
    std::string_view rest = input.text();
    for (const char* name : {"project/src/lib.rs", "project/src/m.rs", "project/Cargo.toml"}) {
        const std::string_view part = rest.substr(0, rest.find("@@"));
        scratchFile(name, asBytes(part));
        rest.remove_prefix(std::min(part.size() + 2, rest.size()));
    }
    Progress progress;
    const rust::ProjectPtr project = rust::Project::load(scratchFolder() / "project", progress);
    for (const Error& gap : project->gaps())
        refuseFaultIn(gap.message());
    const auto visit = [](const rust::Expression& part, const rust::Module& scope) {
        part.where.span();
        part.type.text();
        for (const rust::Namespace space : {rust::Namespace::Types, rust::Namespace::Values})
            rust::resolve(part.path, scope, space);
        return false;
    };
    const auto read = [&](const rust::Item& item) {
        if (item.body && !item.mentions("@"))
            succeeds([&] { burn::anyPart(item.body(), *item.module, visit); });
    };
    for (const rust::Item* item : project->items()) {
        read(*item);
        for (const auto& member : item->members)
            read(*member);
    }
}

Inputs recipeSeeds() {
    Inputs seeds = filesIn(fixture("recipes"), {".json"});
    std::ranges::copy(filesIn(sourceFile("tests/interop/recipes"), {".json"}), std::back_inserter(seeds));
    seeds.emplace_back(R"({"emberscope_recipe": 1, "steps": [
{"op": "graph_set_attribute", "node": "active", "name": "alpha", "value": "0.5"},
{"op": "graph_set_input_shape", "input": "x", "shape": "batch, 3"},
{"op": "graph_add_output", "value": "product"}, {"op": "graph_rename_value", "value": "product", "to": "p"},
{"op": "graph_bypass_node", "node": "active"}, {"op": "graph_extract", "inputs": [], "outputs": ["p"]},
{"op": "graph_remove_output", "value": "y"}, {"op": "graph_delete_node", "node": "p", "dependents": true}]})");
    return seeds;
}

/// A step may name any file of the machine, and the fuzzer has no business with those.
Edit withOwnFiles(Edit step) {
    const std::string own = fixture("peers/layers.pt");
    for (const Parameter& parameter : editKind(step.op).parameters) {
        if (parameter.type == Parameter::Type::File && step.arguments.contains(parameter.name))
            step.arguments[parameter.name] = own;
        if (parameter.type == Parameter::Type::Files && step.arguments.contains(parameter.name))
            step.arguments[parameter.name] = Texts{own};
    }
    return step;
}

void replayRecipe(const Bytes& input) {
    static const std::array weights{openFixture("burn/0.21/mlp-full.mpk"), openFixture("peers/layers.pt")};
    static const Snapshot graph = openFixture("peers/model.onnx");
    const Recipe recipe = readRecipe(scratchFile("recipe.json", input.span()));
    const bool needsGraph =
        input.text().find("graph_") != std::string::npos || input.text().find("set_manifest") != std::string::npos;
    Snapshot model = needsGraph ? graph : weights[input.size() % weights.size()];
    Progress progress;
    for (const Edit& step : recipe.steps) {
        describe(step);
        succeeds([&] { model = applyEdit(*model, withOwnFiles(step), api::editContext(), progress).model; });
        if (totalsOf(*model->tree).elements > 1 << 16)
            return;  // the next step may read them all
    }
    exercise(*model);
}

Inputs sketchSeeds() {
    Inputs seeds = filesIn(fixture("sketches"), {".sketch"});
    std::ranges::copy(filesIn(sourceFile("tests/interop/sketches"), {".sketch"}), std::back_inserter(seeds));
    // Each function alone, which the fuzzer would be slow to spell.
    const Snapshot model = openFixture("burn/0.21/zoo-full.mpk");
    for (const sketch::Completion& word : sketch::completionsFor("", *model, {}))
        seeds.push_back("sketch 1\ninput x: f32[n, 4, 4]\noutput y = " + word.text + "(x, 1)\n");
    return seeds;
}

void compileSketch(const Bytes& input) {
    static const Snapshot zoo = openFixture("burn/0.21/zoo-full.mpk");
    static const Snapshot tagger = openFixture("port/fresh.mpk");
    static const Snapshot sample = openFixture("../../resources/samples/fashion-mnist/model.mpk");
    const auto mentions = [&input](std::string_view word) { return input.text().find(word) != std::string::npos; };
    const Model& checkpoint = mentions("blocks") ? *sample : mentions("tokens") ? *tagger : *zoo;
    Progress progress;
    const Runnable runnable = withForwardPass(checkpoint, readSketch(scratchFile("a.sketch", input.span())), progress);
    // As the editor does, with the caret at the end.
    const std::string_view line = input.text().substr(input.text().rfind('\n') + 1);
    const auto variables = runnable.compiled ? runnable.compiled->variables : std::map<std::string, std::string>();
    sketch::completionsFor(line, checkpoint, variables);
    sketch::signatureAt(line, checkpoint, variables);
    if (runnable.refusal)
        refuseFaultIn(runnable.refusal->cause);
    exercise(*runnable.accepted());
}

Inputs listSeeds() {
    return {"cat\ndog\n",
            R"({"id2label": {"0": "cat", "1": ["n", "dog"]}})",
            "[[1, 2.5e3], [-inf, true]]",
            "1 2 3 4",
            std::string("\xff\xfe"
                        "1\0,\0"
                        "2\0",
                        8),
            R"({"metadata": {}, "weight_map": {"a": "shard.safetensors"}})"};
}

/// These parsers are small and quick, so each input goes to all of them.
void readLists(const Bytes& input) {
    [[maybe_unused]] static const auto shard =
        scratchFile("shard.safetensors", mapFile(fixture("burn/0.21/tree-half.safetensors")).span());
    const auto file = scratchFile("labels.txt", input.span());
    succeeds([&] { media::readLabels(file); });
    succeeds([&] { test::openBytes(input, scratchFolder() / "model.safetensors.index.json"); });
    for (const ElementType element :
         {ElementType::F16, ElementType::I8, ElementType::U64, ElementType::Bool, ElementType::String}) {
        const Value value{"x", {ValueType::Form::Tensor, element, std::vector<Dimension>{{}, {2}}}};
        succeeds([&] { api::inputFromText(input.text(), value); });
        succeeds([&] { api::mapFromText(input.text(), value); });
        Progress progress;
        succeeds([&] { api::CsvTable(input, progress).inputFor(value); });
    }
}

Inputs pictureSeeds() {
    return filesIn(fixture("pictures"), {".bmp", ".gif", ".jpg", ".json", ".png", ".tif", ".webp"});
}

/// The input is a picture, or else the config of a preprocessor.
void preparePicture(const Bytes& input) {
    static const media::Picture sample = media::readPicture(fixture("pictures/whole/rgb.png"));
    const Value value{"x", {ValueType::Form::Tensor, ElementType::F32, std::vector<Dimension>{{1}, {3}, {5}, {4}}}};
    if (!media::isPicture(input.span())) {
        media::inputFromPicture(sample, value, {.preprocessor = {"preprocessor.json", std::string(input.text())}});
        return;
    }
    const auto fit = static_cast<media::ImageOptions::Fit>(input.size() % 3);
    media::inputFromPicture(media::decodePicture(input.span()), value, {fit});
}

}  // namespace

std::vector<Target> textTargets() {
    return {
        {"rust",
         [] { return filesIn(sourceFile("tests/interop/burn/src"), {"tree.rs", "mlp.rs", "state.rs", "zoo.rs"}); },
         readRust},
        {"rust-project", projectSeeds, readProject},
        {"recipe", recipeSeeds, replayRecipe},
        {"sketch", sketchSeeds, compileSketch},
        {"picture", pictureSeeds, preparePicture},
        {"lists", listSeeds, readLists},
    };
}

}  // namespace ember::fuzz
