#pragma once

#include "core/runtime/engine/eltwise.h"
#include "core/runtime/engine/workspace.h"

// The small steps of a transformer, on rows of f32.
namespace ember::runtime {

/// The result is [rows, length].
Array rmsNormalised(Workspace& workspace, const float* source, Index rows, Index length, const float* scale,
                    float epsilon);
/// `shift` may be null.
Array layerNormalised(Workspace& workspace, const float* source, Index rows, Index length, const float* scale,
                      const float* shift, float epsilon);

/// Turns the first `pairs` pairs of a head by one token's angles.
struct Rotation {
    const float* cosines = nullptr;  ///< `pairs` for each token; null for no rotation.
    const float* sines = nullptr;
    Index pairs = 0;
    bool interleaves = false;
};
/// Writes a head of that `size` times `factor`, which may not overlap the source.
void rotateHead(const Rotation& rotation, Index token, const float* source, Index size, float factor, float* target);

}  // namespace ember::runtime
