find_package(CLI11 REQUIRED)

ember_sources(cli_sources cli)
add_executable(emberscope-cli ${cli_sources})
target_link_libraries(emberscope-cli PRIVATE ember_core CLI11::CLI11)
target_compile_definitions(emberscope-cli PRIVATE EMBERSCOPE_VERSION="${PROJECT_VERSION}")
