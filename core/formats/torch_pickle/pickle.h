#pragma once

#include "core/base/progress.h"
#include "core/formats/torch_pickle/object.h"
#include <functional>

namespace ember::pickle {

/// Reads pickles of protocols 0 to 5 as data. The objects may form cycles, and live as long as their pool and the
/// bytes.
class Unpickler {
public:
    explicit Unpickler(Progress& progress) : m_progress(progress) {}

    /// Reads one pickle and leaves `reader` after it.
    const Object& load(ByteReader& reader);
    /// Called after an object has got its state, to take what follows that in the stream, as joblib's arrays do.
    using AfterBuild = std::function<void(Object&, ByteReader&, ObjectPool&)>;
    void setAfterBuild(AfterBuild afterBuild) { m_afterBuild = std::move(afterBuild); }
    const std::deque<Object>& objects() const { return m_pool.all(); }
    ObjectPool takePool() { return std::move(m_pool); }
    /// The one that was last announced; 1 is never announced.
    unsigned protocol() const { return m_protocol; }
    /// Whether some object got its state from a function of its own, a step that the objects do not record.
    bool metStateSetter() const { return m_metStateSetter; }

private:
    class Machine;

    Progress& m_progress;
    ObjectPool m_pool;
    AfterBuild m_afterBuild;
    unsigned m_protocol = 1;
    bool m_metStateSetter = false;
};

/// What to write in place of an object. It must give the same answer each time.
using Substitute = std::function<const Object&(const Object&)>;

/// A pickle that makes these objects, with their sharing and their cycles. An object that was read is written with the
/// opcodes that it had, and any other with those that PyTorch's restricted loader knows.
std::string pickled(const Object& root, unsigned protocol, Progress& progress, const Substitute& substitute = {});

}  // namespace ember::pickle
