#pragma once

#include "core/media/text/step.h"
#include "core/media/text/tables.h"

namespace ember::media::text {

/// What a post-processor does: the tokens around a text or a pair, and their types.
struct Wrapping {
    struct Part {
        std::optional<std::uint8_t> text;  ///< 0 or 1; else it is the token `id`.
        Id id = noId;
        std::int64_t type = 0;
    };

    std::vector<Part> single{{.text = 0}};
    std::vector<Part> pair{{.text = 0}, {.text = 1, .type = 1}};
    bool trimsSpans = false;        ///< A token's span leaves out its spaces.
    bool keepsPrefixSpace = false;  ///< But not the one that was put before the text.
};

/// Fails, naming it, for a step that we do not have.
Wrapping wrappingOf(const Steps& postProcessors);

/// The same tokens around each text of a pair. Either may be `noId`.
Wrapping plainWrapping(Id start, Id end);
Wrapping bertWrapping(Id start, Id separator);
Wrapping robertaWrapping(Id start, Id separator);

}  // namespace ember::media::text
