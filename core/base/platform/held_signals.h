#pragma once

namespace ember {

/// While one lives, Ctrl+C and requests to terminate wait. For a few quick steps that had better all be done.
class HeldSignals {
public:
    HeldSignals();
    ~HeldSignals();
    HeldSignals(const HeldSignals&) = delete;
    HeldSignals& operator=(const HeldSignals&) = delete;
};

}  // namespace ember
