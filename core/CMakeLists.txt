find_package(hwy REQUIRED GLOBAL)
find_package(ICU REQUIRED COMPONENTS uc GLOBAL)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(cairo REQUIRED IMPORTED_TARGET cairo)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
# Only their headers are needed here, as these are loaded at run time.
find_path(SNDFILE_HEADERS sndfile.h REQUIRED)
find_path(SOXR_HEADERS soxr.h REQUIRED)
find_path(DNNL_HEADERS oneapi/dnnl/dnnl.h REQUIRED)
find_path(MAGICK_HEADERS magick/api.h PATH_SUFFIXES GraphicsMagick REQUIRED)
# These are only headers, with no CMake package that every release has, or one whose flags are not needed.
find_path(EIGEN_HEADERS eigen3/Eigen/Core REQUIRED)
find_path(MSGPACK_HEADERS msgpack.hpp REQUIRED)
find_path(PROTOZERO_HEADERS protozero/pbf_reader.hpp REQUIRED)
# The flags that these ask for would void the precompiled headers, and none is needed.
find_library(CRYPTO_LIBRARY crypto REQUIRED)
find_library(FFT_LIBRARY kissfft-float REQUIRED)
find_library(ONIG_LIBRARY onig REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
find_library(TOML_LIBRARY tomlplusplus REQUIRED)
find_library(YAML_LIBRARY yaml REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

add_compile_options(${EMBER_CORE_OPTIONS})
ember_precompiled(core_headers)
# In code with no hot loop, more optimisation would only cost build time. A precompiled header serves one level.
set(EMBER_COLD_OPTIONS $<$<CONFIG:Release>:-O1> CACHE INTERNAL "")
ember_precompiled(cold_headers)
target_compile_options(cold_headers PRIVATE ${EMBER_COLD_OPTIONS})

# One library per folder. It may include the folders that it USES, and the first three; `./dev lint` holds it to that.
function(ember_layer name)
    cmake_parse_arguments(arg "COLD" "" "USES;PUBLIC;PRIVATE" ${ARGN})
    list(TRANSFORM arg_USES PREPEND ember_)
    ember_sources(sources ${name})
    add_library(ember_${name} STATIC ${sources})
    target_include_directories(ember_${name} PUBLIC ${PROJECT_SOURCE_DIR})
    target_link_libraries(ember_${name} PUBLIC ${arg_USES} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
    if(arg_COLD)
        target_compile_options(ember_${name} PRIVATE ${EMBER_COLD_OPTIONS})
        target_precompile_headers(ember_${name} REUSE_FROM cold_headers)
    else()
        target_precompile_headers(ember_${name} REUSE_FROM core_headers)
    endif()
endfunction()

ember_layer(base PUBLIC fmt::fmt tl::expected Threads::Threads PRIVATE ICU::uc ZLIB::ZLIB ${CRYPTO_LIBRARY} ${CMAKE_DL_LIBS})
ember_layer(tensor USES base PRIVATE hwy::hwy)
ember_layer(model USES tensor PUBLIC nlohmann_json::nlohmann_json PRIVATE ${TOML_LIBRARY})
ember_layer(graph USES model)
ember_layer(rust USES model COLD PRIVATE ${TOML_LIBRARY})
ember_layer(formats USES graph rust PRIVATE PkgConfig::deflate ZLIB::ZLIB ${TOML_LIBRARY} ${ZSTD_LIBRARY})
ember_layer(mapping USES model PRIVATE ${RE2_LIBRARY})
ember_layer(media USES model PRIVATE ICU::uc ${ONIG_LIBRARY} ${FFT_LIBRARY})
ember_layer(runtime USES graph PRIVATE hwy::hwy)
ember_layer(analysis USES graph mapping PRIVATE hwy::hwy ${YAML_LIBRARY})
ember_layer(edit USES graph mapping media PRIVATE ${RE2_LIBRARY})
ember_layer(frontends USES graph rust formats mapping edit COLD)
ember_layer(render USES analysis PRIVATE PNG::PNG)
ember_layer(diagram USES graph analysis render PRIVATE PkgConfig::cairo)
ember_layer(codegen USES graph rust formats COLD)
ember_layer(api USES graph rust formats mapping media runtime analysis edit frontends render diagram codegen COLD)

# The Rust reader's own library and the architectures are texts, which are embedded in the program.
function(ember_embed name pattern header function)
    file(GLOB files CONFIGURE_DEPENDS ${pattern})
    set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedTexts.cmake)
    file(CONFIGURE OUTPUT ${name}.txt CONTENT "${files}")
    add_custom_command(OUTPUT ${name}.cpp
        COMMAND ${CMAKE_COMMAND} -DLIST=${name}.txt -DOUTPUT=${name}.cpp -DHEADER=${header} -DFUNCTION=${function} -P ${script}
        DEPENDS ${files} ${CMAKE_CURRENT_BINARY_DIR}/${name}.txt ${script} VERBATIM)
    target_sources(ember_frontends PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
endfunction()
ember_embed(rust_library frontends/rust/library/*.rs core/frontends/rust/language/library_texts.h
    ember::rust::language::libraryTexts)
ember_embed(architectures frontends/architectures/*.sketch core/frontends/architectures/texts.h ember::architectureTexts)

# The thread pool is OpenMP's, as oneDNN's is. libgomp reads its settings when it loads, so no program links it:
# parallelFor loads this small library at first use. GCC builds it, with no sanitizer, whatever builds the rest.
add_library(ember_openmp SHARED base/platform/openmp.c)
set_target_properties(ember_openmp PROPERTIES SOVERSION 1 COMPILE_OPTIONS -O2 LINK_OPTIONS LINKER:--no-as-needed)
target_link_libraries(ember_openmp PRIVATE OpenMP::OpenMP_C)
add_dependencies(ember_base ember_openmp)

target_include_directories(ember_formats SYSTEM PRIVATE ${MSGPACK_HEADERS})
target_include_directories(ember_analysis SYSTEM PRIVATE ${PROTOZERO_HEADERS})
target_include_directories(ember_media SYSTEM PRIVATE ${MAGICK_HEADERS})
target_include_directories(ember_runtime SYSTEM PRIVATE ${DNNL_HEADERS})
# Lets the compiler vectorise the comparisons that reduce a tensor to a picture.
target_compile_options(ember_render PRIVATE -ftree-vectorize -fno-trapping-math)
