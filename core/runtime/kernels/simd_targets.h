#pragma once

// Include this before Highway.
// The vectors of SVE and RVV have no size. SSE4 is left to SSSE3, which is no slower here.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSE4)
