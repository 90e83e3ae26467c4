# The libraries that tools/windows builds into one prefix. They are named here and not searched for, so that our code
# can be compiled as soon as their headers are there, and a static library brings what it needs itself.
include_directories(SYSTEM ${EMBER_WINDOWS_PREFIX}/include/cairo)
link_directories(${EMBER_WINDOWS_PREFIX}/lib)
# With these the headers declare plain functions, which link to a static library and to a DLL alike.
add_compile_definitions(CAIRO_WIN32_STATIC_BUILD HWY_STATIC_DEFINE ONIG_STATIC U_STATIC_IMPLEMENTATION
    YAML_DECLARE_STATIC)

function(ember_windows_library target)
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_link_libraries(${target} INTERFACE ${ARGN})
endfunction()

ember_windows_library(CLI11::CLI11)
ember_windows_library(nlohmann_json::nlohmann_json)
ember_windows_library(tl::expected)
ember_windows_library(fmt::fmt -lfmt)
ember_windows_library(hwy::hwy -lhwy)
ember_windows_library(ICU::uc -licuuc -licudt)
ember_windows_library(PkgConfig::cairo -lcairo -lpixman-1 -lpng16 -lz -ldelayed_gdi32 -ldelayed_user32)
ember_windows_library(PkgConfig::deflate -ldeflate)
ember_windows_library(PNG::PNG -lpng16 -lz)
ember_windows_library(ZLIB::ZLIB -lz)
set(CRYPTO_LIBRARY -lbcrypt)
set(FFT_LIBRARY -lkissfft-float)
set(ONIG_LIBRARY -lonig)
set(RE2_LIBRARY -lre2)
set(TOML_LIBRARY -ltomlplusplus)
set(YAML_LIBRARY -lyaml)
set(ZSTD_LIBRARY -lzstd)

# Those of Windows itself that core/base/platform calls, beyond the compiler's defaults.
set(EMBER_SYSTEM_LIBRARIES -lbcrypt -lntdll -lole32 -lpsapi -lshlwapi -lsynchronization -luuid -lwinmm)

# A program looks for DLLs and Qt's plugins in its own folder. These links let it run where it is built.
function(ember_link_dlls folder)
    file(GLOB dlls CONFIGURE_DEPENDS ${EMBER_WINDOWS_PREFIX}/bin/*.dll)
    foreach(name libgcc_s_seh-1 libgomp-1 libstdc++-6 libwinpthread-1)
        execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}.dll
            OUTPUT_VARIABLE dll OUTPUT_STRIP_TRAILING_WHITESPACE)
        list(APPEND dlls ${dll})
    endforeach()
    file(GLOB plugin_folders CONFIGURE_DEPENDS ${EMBER_WINDOWS_PREFIX}/plugins/*)
    file(MAKE_DIRECTORY ${folder})
    foreach(dll ${dlls} ${plugin_folders} ${ARGN})
        cmake_path(GET dll FILENAME name)
        file(CREATE_LINK ${dll} ${folder}/${name} SYMBOLIC)
    endforeach()
endfunction()
ember_link_dlls(${PROJECT_BINARY_DIR}/bin)
ember_link_dlls(${PROJECT_BINARY_DIR}/tests/bin ${PROJECT_BINARY_DIR}/bin/libember_openmp.dll)
