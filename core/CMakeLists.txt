find_package(hwy REQUIRED GLOBAL)
find_package(msgpack REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
# Its pkg-config file adds -pthread, which would void the precompiled headers.
find_library(RE2_LIBRARY re2 REQUIRED)

add_library(ember_core INTERFACE)
ember_precompiled(core_headers)

# One library per folder. Each sees only the layers declared before it; `./dev lint` checks the includes likewise.
function(ember_layer name)
    ember_sources(sources ${name})
    add_library(ember_${name} STATIC ${sources})
    target_include_directories(ember_${name} PUBLIC ${PROJECT_SOURCE_DIR})
    target_link_libraries(ember_${name} PUBLIC ${layer_below} ${ARGN})
    target_precompile_headers(ember_${name} REUSE_FROM core_headers)
    target_link_libraries(ember_core INTERFACE ember_${name})
    set(layer_below ember_${name} PARENT_SCOPE)
endfunction()

ember_layer(base fmt::fmt tl::expected Threads::Threads PRIVATE ZLIB::ZLIB)
ember_layer(tensor PRIVATE hwy::hwy)
ember_layer(model nlohmann_json::nlohmann_json)
ember_layer(formats PRIVATE msgpackc-cxx PkgConfig::deflate)
ember_layer(ops)
ember_layer(mapping)
ember_layer(analysis PRIVATE hwy::hwy)
ember_layer(drawing PRIVATE PNG::PNG)
# Lets the compiler vectorise the comparisons that reduce a tensor to a picture.
target_compile_options(ember_drawing PRIVATE -ftree-vectorize -fno-trapping-math)
ember_layer(edit PRIVATE ${RE2_LIBRARY})
