#include "core/frontends/sketch/draft_picture.h"

namespace ember::sketch {
namespace {

/// Pools after every `period`-th convolution, and after none for a period of zero.
PictureGuess tried(const std::vector<const Stage*>& convolutions, std::uint64_t side, bool padsSame,
                   std::size_t period) {
    PictureGuess guess{side, padsSame};
    for (std::size_t index = 0; index < convolutions.size(); ++index) {
        const std::uint64_t kernel = convolutions[index]->kernel.front();
        side = padsSame ? side : side >= kernel ? side - kernel + 1 : 0;
        if (period != 0 && (index + 1) % period == 0) {
            guess.pooled.insert(convolutions[index]);
            side /= 2;
        }
    }
    guess.sideAtEnd = side;
    return guess;
}

}  // namespace

PictureGuess guessPicture(const std::vector<const Stage*>& convolutions, std::uint64_t cells) {
    const Stage& first = *convolutions.front();
    const bool isFlat = first.kernel.size() == 2;
    const Shape sides = isFlat && first.in == 1 ? Shape{28} : Shape{32, 64, 224, 128, 96, 256, 150, 48};
    if (isFlat && cells > 1) {
        for (const std::uint64_t side : sides) {
            for (const std::size_t period : {std::size_t{1}, convolutions.size(), std::size_t{2}, std::size_t{0}}) {
                for (const bool padsSame : {false, true}) {
                    PictureGuess guess = tried(convolutions, side, padsSame, period);
                    if (guess.sideAtEnd * guess.sideAtEnd == cells)
                        return guess;
                }
            }
        }
    }
    constexpr std::uint64_t largeKernel = 7;
    const std::uint64_t side = sides.size() == 1                               ? sides.front()
                               : isFlat && first.kernel.front() >= largeKernel ? 224
                                                                               : 64;
    return {side, tried(convolutions, side, false, 0).sideAtEnd < side / 2};
}

}  // namespace ember::sketch
