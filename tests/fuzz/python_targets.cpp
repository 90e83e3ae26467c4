// The files that Python's packages write, and the search for what loading them would run.
#include "core/base/platform/mapped_file.h"
#include "core/formats/loaded_code.h"
#include "core/formats/open.h"
#include "core/media/chat/template_reach.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

namespace ember::fuzz {
namespace {

Inputs fixtures(std::initializer_list<std::string_view> endings) {
    return filesIn(test::fixture("python"), endings);
}

void scanAndOpen(const Bytes& input, const std::string& name, const Assets& beside = {}) {
    Progress progress;
    CodeUses uses;
    succeeds([&] { findLoadedCode(input, name, beside, uses, progress); });
    exercise(*readModel({scratchFolder() / name, input, {}, beside}, progress));
}

Inputs archiveSeeds() {
    Inputs seeds = fixtures({".nemo"});
    for (const std::string& zip : fixtures({".zip", ".keras", ".npz"}))
        seeds.push_back(bundleOf(Bytes::copyOf(asBytes(zip))));
    return seeds;
}

}  // namespace

std::vector<Target> pythonTargets() {
    return {
        {"plain-pickle", [] { return fixtures({".pkl", ".joblib", ".npy"}); },
         [](const Bytes& input) { scanAndOpen(input, "model.pkl"); }},
        {"distributed", [] { return fixtures({".metadata"}); },
         [](const Bytes& input) {
             scanAndOpen(input, ".metadata", Assets::beside(test::fixture("python/distributed/.metadata")));
         }},
        {"hdf5", [] { return fixtures({".h5", ".weights.json"}); },
         [](const Bytes& input) { scanAndOpen(input, "model.h5", Assets::beside(test::fixture("python/plain.h5"))); }},
        {"archive", archiveSeeds,
         [](const Bytes& input) {
             scanAndOpen(input.text().starts_with('\n') ? archiveOf(input) : input, "model.zip");
         }},
        {"template-reach",
         [] { return Inputs{"{{ a.__doc__ ~ b['_' ~ '_x' | reverse] | attr('c') }}{% import 'd' as e %}"}; },
         [](const Bytes& input) { media::reachOfTemplate(input.text(), Progress()); }},
    };
}

}  // namespace ember::fuzz
