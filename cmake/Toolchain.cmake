set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/emberscope/openmp)

# Warnings are errors in CI and with CI's compiler. The new warnings of a newer one must not stop a user's build.
if(DEFINED ENV{CI} OR "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^GNU 12\\.")
    set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()
# Designated initialisers leave fields out on purpose, and GCC 12 sees false overruns in std::string (its bug 105329).
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-array-bounds;-Wno-stringop-overread;-Wno-stringop-overflow>")
# From 13 on, GCC takes any reference that comes through a temporary for a dangling one.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    add_compile_options(-Wno-dangling-reference)
endif()

find_program(CCACHE ccache)
if(CCACHE)
    # With paths made relative, every checkout shares one cache. Precompiled headers need the two allowances.
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

if(WIN32)
    add_compile_definitions(_WIN32_WINNT=0x0A00)
    # Templates make more sections than a plain COFF object can hold.
    add_compile_options(-Wa,-mbig-obj)
    # For all C++ above -O1. MinGW's GCC keeps values in the registers that its own copy of an inline function leaves
    # alone, though the linker may pick another file's copy.
    set(EMBER_HOT_OPTIONS -fno-ipa-ra)
    # Our limits on nesting count on Linux's 8 MB of stack. This size serves every thread.
    add_link_options(LINKER:--stack,8388608)
    # Wine maps a program whose sections lie on whole pages, and has to read any other.
    add_link_options(LINKER:--file-alignment,4096)
else()
    include(CheckLinkerFlag)
    check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
    if(HAVE_MOLD)
        add_link_options(-fuse-ld=mold)
    endif()
    add_link_options(LINKER:--as-needed)
endif()

# Every source file below `folder`, so that adding a file needs no change to a list.
# A folder named posix or windows is only for that system.
function(ember_sources result folder)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
    set(foreign windows)
    if(WIN32)
        set(foreign posix)
    endif()
    list(FILTER files EXCLUDE REGEX "/${foreign}/[^/]+$")
    set(${result} ${files} PARENT_SCOPE)
endfunction()
