ember_sources(gui_sources .)
add_executable(emberscope ${gui_sources})
target_link_libraries(emberscope PRIVATE ember_ui Qt6::Network)
target_compile_definitions(emberscope PRIVATE EMBERSCOPE_VERSION="${PROJECT_VERSION}")
