cmake_minimum_required(VERSION 3.25)
project(Emberscope VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Toolchain.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/PrecompiledHeaders.cmake)

find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected REQUIRED)

add_subdirectory(core)
add_subdirectory(app/cli)

option(EMBERSCOPE_WINDOW "Also build the window, the tests and the installer, which need Qt" ON)
if(EMBERSCOPE_WINDOW)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Multimedia Network Svg PrintSupport Test)
    add_subdirectory(ui)
    add_subdirectory(app/gui)
    add_subdirectory(installer)
    enable_testing()
    add_subdirectory(tests)
endif()
