find_package(CLI11 REQUIRED)

ember_sources(cli_sources .)
add_executable(emberscope-cli ${cli_sources})
target_link_libraries(emberscope-cli PRIVATE ember_api CLI11::CLI11)
target_precompile_headers(emberscope-cli REUSE_FROM cold_headers)
# Those headers were compiled for a library, and serve only code with the same flags.
target_compile_options(emberscope-cli PRIVATE -fPIC ${EMBER_COLD_OPTIONS} ${EMBER_CORE_OPTIONS})
target_compile_definitions(emberscope-cli PRIVATE EMBERSCOPE_VERSION="${PROJECT_VERSION}")
