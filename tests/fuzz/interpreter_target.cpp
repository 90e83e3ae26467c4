#include "tests/fuzz/target.h"
#include "tests/support/rust_run.h"
#include "tests/support/support.h"

#include <chrono>
#include <future>

#if __has_include(<sanitizer/lsan_interface.h>) && defined(__has_feature)
#if __has_feature(address_sanitizer)
#include <sanitizer/lsan_interface.h>
#define EMBER_FINDS_LEAKS
#endif
#endif

namespace ember::fuzz {
namespace {

using Mode = rust::Interpreter::Mode;

Inputs programSeeds() {
    Inputs seeds = filesIn(test::fixture("rust/programs"), {".rs"});
    seeds.emplace_back(R"(use burn::{nn::*, prelude::*, tensor::activation::*};
#[derive(Config)] struct Sizes { width: usize, #[config(default = 2)] depth: usize }
fn layers() { (0..Sizes::new(4).depth).map(|i| LinearConfig::new(4, i + 1).init(&device)).collect::<Vec<_>>() }
fn forward<B: Backend>(x: Tensor<B, 2>) -> Tensor<B, 3> {
    let [n, width] = x.dims();
    assert_eq!(width, 4);
    let mut y = relu(x.clone() * 2.0).matmul(x.transpose());
    if other::flag(&mut y) { y = y.slice(s![.., 0..n - 1]); }
    for _ in other::all() { other::spawn(|| y = softmax(y, 1)); }
    y.reshape([n, 1, n]).sum_dim(2).squeeze::<2>(1).unsqueeze()
})");
    return seeds;
}

void callFunctions(test::RustRun& run) {
#ifdef EMBER_FINDS_LEAKS
    // Values that refer to each other leak, as they do in Rust.
    const __lsan::ScopedDisabler mayLeak;
#endif
    for (const rust::Item* item : run.project->items()) {
        if (item->form != rust::Item::Form::Function || item->parameters.size() > 1 || run.progress.isCancelled())
            continue;
        succeeds([&] {
            rust::Values arguments;
            if (!item->parameters.empty())
                arguments.push_back(run.input(item->name, {SymbolicDim::symbol("n"), 4}));
            try {
                const rust::Value result = run.interpreter.call(rust::Callee{item}, std::move(arguments));
                if (result.unknown() != nullptr)
                    refuseFaultIn(result.unknown()->why.cause);
            } catch (const rust::Undecided& undecided) {
                refuseFaultIn(undecided.value.describe());
            }
        });
    }
    succeeds([&] { run.tracer.finish(); });
}

/// Calls each function that takes nothing, or one tensor, in each mode.
void interpret(const Bytes& input) {
    for (const Mode mode : {Mode::Strict, Mode::Sketching, Mode::Exploring}) {
        test::RustRun run(std::string(input.text()), {.mode = mode});
        // An endless loop would take seconds to reach the limit on steps.
        std::future<void> done = std::async(std::launch::async, [&run] { callFunctions(run); });
        if (done.wait_for(std::chrono::milliseconds(500)) == std::future_status::timeout)
            run.progress.cancel();
        done.get();
    }
}

}  // namespace

Target interpreterTarget() {
    return {"rust-interpreter", programSeeds, interpret};
}

}  // namespace ember::fuzz
