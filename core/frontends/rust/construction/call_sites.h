#pragma once

#include "core/frontends/rust/construction/json_values.h"
#include "core/frontends/rust/construction/subject.h"

namespace ember::rust {

class ConfigUse;

/// One way in which the source builds a model: a call to make again, or else a value that a program put together.
struct Construction {
    const Item* type = nullptr;
    Location where;

    Callee callee;
    Values arguments;
    std::size_t position = 0;  ///< Among the models of this type in the call's result.
    /// Of a call such as `model.with_classes(10)`: what builds its first argument.
    std::shared_ptr<const Construction> base;

    Value built;
    std::shared_ptr<const Tracer> tracer;  ///< That `built` was made with.

    bool usesConfigFile = false;
    std::filesystem::path configFile;
    std::optional<Error> refusal;  ///< Of a model that fits, and that the program does not run as it is.
    bool isOfFileAlone = false;    ///< The program passes other values than the config file's, which these are.
    bool isStored = false;         ///< The program saves, loads or trains it.
    /// Its config is loaded from a file that we do not have, so any other call says more.
    bool isUninformed = false;
};
using Constructions = std::vector<Construction>;

/// The objects of a type in a result, such as the one in an `Ok` or a tuple.
Values modelsIn(const Value& result, const Item& type);

/// Finds how a project builds models of some types, by exploring its code.
class CallSites {
public:
    CallSites(const Subject& subject, std::vector<const Item*> types, const SavedConfig& config);

    /// What the programs build, from each `main`.
    Constructions ofPrograms();
    /// What the functions build that nothing in the project calls. The Configs that they take have their defaults.
    Constructions ofLibrary(bool withDefaults);

private:
    Constructions explore(const Item& function, bool withDefaults);
    Constructions exploreOnce(const Item& function, bool withDefaults, ConfigUse& config);
    bool isSetAnywhere(const Item& type, const Field& field) const;

    const Subject& m_subject;
    std::vector<const Item*> m_types;
    const SavedConfig& m_config;
    std::vector<const Item*> m_functions;
    std::set<const Item*> m_called;
};

}  // namespace ember::rust
