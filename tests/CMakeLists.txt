# Test code is compiled far more often than it is slow.
add_compile_options(-O0)
# Precompiled headers are built as a library is, and serve only programs with the same flags.
add_compile_options(-fPIC)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

set(test_system posix)
if(WIN32)
    set(test_system windows)
    list(PREPEND EMBER_STANDARD_HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/windows/path_as_string.h)
    list(APPEND EMBER_STANDARD_HEADERS <fstream> <random> <nlohmann/json.hpp>)
    set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_CURRENT_SOURCE_DIR}/windows/wine)
endif()
ember_precompiled(test_headers HEADERS <QTest> LINK Qt6::Test)
ember_precompiled(ui_test_headers HEADERS <QTest> ${EMBER_WIDGET_HEADERS} LINK Qt6::Test Qt6::Widgets)

ember_sources(support_sources support)
add_library(ember_test_support STATIC ${support_sources})
target_link_libraries(ember_test_support PUBLIC ember_api Qt6::Test)
target_precompile_headers(ember_test_support REUSE_FROM test_headers)
set_source_files_properties(support/locations.cpp support/posix/programs.cpp PROPERTIES COMPILE_DEFINITIONS
    "SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\";PROGRAM_FOLDER=\"${PROJECT_BINARY_DIR}/bin\"")

# Apart from the rest, since it alone needs Qt Network.
add_library(ember_mock_hub STATIC mock_hub/mock_hub.cpp)
target_include_directories(ember_mock_hub PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ember_mock_hub PRIVATE Qt6::Network)

add_custom_target(tests)
set(test_environment QT_QPA_PLATFORM=offscreen
    LSAN_OPTIONS=print_suppressions=0:suppressions='${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp'
    TSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/races.supp')
set(test_seconds 300)
if(EMBER_SANITIZERS OR WIN32)
    set(test_seconds 900)
endif()

# Each `folder/name_test.cpp` becomes the program and the test `folder_name`.
function(ember_tests folder)
    cmake_parse_arguments(arg "" "HEADERS" "LINK;NEEDS" ${ARGN})
    file(GLOB files CONFIGURE_DEPENDS ${folder}/*_test.cpp)
    foreach(file ${files})
        get_filename_component(stem ${file} NAME_WE)
        string(REGEX REPLACE "_test$" "" name ${folder}_${stem})
        add_executable(${name} EXCLUDE_FROM_ALL ${file})
        set_target_properties(${name} PROPERTIES AUTOMOC ON AUTOGEN_ORIGIN_DEPENDS OFF)
        target_link_libraries(${name} PRIVATE ember_test_support ${arg_LINK} ember_mock_hub)
        target_precompile_headers(${name} REUSE_FROM ${arg_HEADERS})
        if(WIN32)
            target_link_libraries(${name} PRIVATE ember_failing_calls)
            ember_windows_resources(${name} "Emberscope test")
        endif()
        add_dependencies(tests ${name})
        if(arg_NEEDS)
            add_dependencies(${name} ${arg_NEEDS})
        endif()
        # Qt Test's handler of SIGBUS would displace ours, which the tests of cut files need.
        add_test(NAME ${name} COMMAND ${name} -nocrashhandler)
        set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT ${test_seconds})
    endforeach()
endfunction()

# No source uses moc's platform macros, and probing for them would cost a compiler run per test.
set(CMAKE_AUTOMOC_COMPILER_PREDEFINES OFF)
ember_tests(core HEADERS test_headers LINK hwy::hwy)
ember_tests(cli HEADERS test_headers NEEDS emberscope-cli)
ember_tests(ui HEADERS ui_test_headers LINK ember_ui NEEDS emberscope)
target_sources(core_saving PRIVATE core/${test_system}/saving_hooks.cpp)

# It takes pytest from the PATH, where `./dev test` puts it.
if(TARGET emberscope_python)
    add_custom_target(python_module)
    add_dependencies(python_module emberscope_python emberscope-cli emberscope)
    add_dependencies(tests python_module)
    add_test(NAME python_module COMMAND ${CMAKE_COMMAND} -E env python3 -m pytest -ra -p no:cacheprovider
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python)
    set(python_environment PYTHONPATH=${PROJECT_BINARY_DIR}/python EMBERSCOPE_CLI=${PROJECT_BINARY_DIR}/bin/emberscope-cli)
    set_tests_properties(python_module PROPERTIES ENVIRONMENT "${test_environment};${python_environment}"
        TIMEOUT ${test_seconds})
endif()

ember_sources(fuzz_sources fuzz)
list(FILTER fuzz_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(ember_fuzz_targets STATIC EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(ember_fuzz_targets PUBLIC ember_test_support)
target_precompile_headers(ember_fuzz_targets REUSE_FROM test_headers)
target_link_libraries(core_fuzz PRIVATE ember_fuzz_targets)

if(WIN32)
    include(windows/Checks.cmake)
    # The fuzzer and these benchmarks are for Linux.
    return()
endif()

# Without libFuzzer its entry points are still compiled, so that the lint sees them.
if(EMBER_FUZZING)
    add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/main.cpp)
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
    add_library(fuzzer OBJECT EXCLUDE_FROM_ALL fuzz/main.cpp)
endif()
target_link_libraries(fuzzer PRIVATE ember_fuzz_targets)
add_dependencies(tests fuzzer)

# Each `bench/name.cpp` becomes the program `bench_name`.
function(ember_bench name)
    add_executable(bench_${name} EXCLUDE_FROM_ALL bench/${name}.cpp)
    target_link_libraries(bench_${name} PRIVATE ${ARGN})
    add_dependencies(tests bench_${name})
endfunction()

ember_bench(bandwidth ember_base)
ember_bench(logits ember_api)
ember_bench(new_lengths ember_api)
ember_bench(rename ember_api)
foreach(name graph_window history window_history window_stalls)
    ember_bench(${name} ember_test_support ember_ui)
    target_precompile_headers(bench_${name} REUSE_FROM ui_test_headers)
endforeach()
# The benchmarks' floor is tuned for the machine that it runs on, so that it is a hard one.
ember_bench(bare_read ember_base)
target_compile_options(bench_bare_read PRIVATE -O3 -march=native)
