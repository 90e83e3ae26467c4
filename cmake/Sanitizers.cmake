# The presets `sanitize` and `threads`. One clang build serves both the sanitized tests and the fuzzer.
if(NOT EMBER_SANITIZERS)
    return()
endif()

# libstdc++ 12's stable_sort calls a function that it has deprecated itself.
add_compile_options(-gline-tables-only -fsanitize=${EMBER_SANITIZERS} -fno-sanitize-recover=all
    -Wno-deprecated-declarations "SHELL:-Xclang -fno-pch-timestamp")
add_link_options(-fsanitize=${EMBER_SANITIZERS})

if(EMBER_SANITIZERS MATCHES address)
    set(EMBER_FUZZING ON)
    # AddressSanitizer cannot see an index that leaves its span but stays inside a mapped file. These checks can.
    add_compile_definitions(_GLIBCXX_ASSERTIONS)
    # The window's code is neither hot nor fuzzed, and builds twice as fast without these.
    set(EMBER_CORE_OPTIONS -O1 -fsanitize=fuzzer-no-link)
endif()
