#pragma once

#include "core/analysis/diff/difference.h"
#include "core/api/running/finished_run.h"

namespace ember::api {

/// One value of a run beside its counterpart, which is side A of the difference.
struct ValueComparison {
    std::size_t node = 0;  ///< In the graph of the session that is compared.
    std::string name;
    std::string otherName;
    bool pairedByPosition = false;  ///< A guess: the names differ, and the two are outputs in the same place.
    Shape shape;
    Shape otherShape;
    std::optional<Difference> difference;  ///< Absent where the shapes differ by more than axes of size 1.
    bool diverges = false;
    DType dtype = DType::F32;  ///< Ours.
};

/// Errors are ‖ours − theirs‖ / ‖theirs‖.
struct NodeError {
    std::size_t node = 0;
    std::string name;        ///< Of its value.
    double added = 0;        ///< When every paired value before it is the other side's.
    double accumulated = 0;  ///< When the model runs by itself.
};

struct ComparedRuns {
    std::vector<ValueComparison> values;  ///< In the order of the run.
    std::vector<std::string> unmatched;   ///< The other side's names that were paired with nothing.
    Diagnostics notes;                    ///< Of the other side's session.
    std::vector<NodeError> ranking;       ///< The node that adds most is first.

    /// Null where the runs agree.
    const ValueComparison* firstDivergence() const;
};

/// A value diverges where its shape differs, where NaN or an infinity stands against something else, or where the
/// largest error is above absolute + relative × the largest magnitude on the other side. Only `valuesThatCount`
/// are compared.
inline constexpr Tolerance defaultRunTolerance{.absolute = 1e-4, .relative = 1e-3};

struct ComparisonRequest {
    /// Each also does what those before it do.
    enum class Depth { Outputs, Values, Ranking };

    std::optional<ModelSource> against;  ///< Another model or epoch, or saved activations; else the run's own model.
    runtime::Arithmetic arithmetic = runtime::Arithmetic::F32;  ///< Of the other side.
    Tolerance tolerance = defaultRunTolerance;
    Depth depth = Depth::Values;
};

/// For a user who chooses at most a file: that in the run's arithmetic, or else the run's model in the other one.
/// bf16 keeps eight bits, so with it on either side the relative tolerance is 0.02.
ComparisonRequest suggestedComparison(const FinishedRun& run, const std::filesystem::path& file = {});

/// Picks one of the two below by whether the other side has a graph.
ComparedRuns compare(const FinishedRun& run, const ComparisonRequest& request, Progress& progress);

/// Compares a run with the activations in a file, such as an .npz. A tensor there is paired with the value of its
/// name, or the output of the node of its name, or the last value inside the PyTorch module of its name: `layer1.0`
/// stands for the last of the nodes `/layer1/layer1.0/…`. Fails where nothing pairs.
ComparedRuns compareWithSaved(runtime::Session& session, const runtime::Inputs& inputs, const Model& saved,
                              Tolerance tolerance, Progress& progress);

/// Runs two models, or one in two arithmetics, on the same inputs. Values pair as `twinsOf` says. Inputs pair by
/// name, and the rest of them in their order. `implied` has those that only the other model needs.
ComparedRuns compareRuns(runtime::Session& session, runtime::Session& other, const runtime::Inputs& inputs,
                         Tolerance tolerance, Progress& progress, const runtime::Inputs& implied = {});

}  // namespace ember::api
