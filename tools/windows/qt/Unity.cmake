# Compiles Qt's sources in batches, which Qt 6.4 does not do by itself. Included into its project.

# Their file-local names or macros clash with a neighbour's.
set(ember_compiled_alone
    archdetect qcborstreamreader qcborstreamwriter qglobal qlogging qmetaobjectbuilder qreadwritelock qsimd qstring
    qurlrecode removed_api qnetworkinterface qtcpserver
    qdrawhelper qpaintengine_raster qpathclipper qpkmhandler qplatforminputcontextfactory qtextmarkdownwriter
    qpixmapcache qwindowsysteminterface qwindowsfontengine qplaintextedit qwindowscontext
    qsidebar qaccessiblewidgets
)

function(ember_batch target)
    get_target_property(sources ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    list(FILTER sources INCLUDE REGEX "^[^$]*\\.cpp$")
    set(index 0)
    foreach(source IN LISTS sources)
        math(EXPR batch "${index} / 12")
        math(EXPR index "${index} + 1")
        cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
        cmake_path(GET source STEM name)
        get_source_file_property(has_own_setup ${source} TARGET_DIRECTORY ${target} SKIP_PRECOMPILE_HEADERS)
        if(EXISTS ${source} AND NOT has_own_setup AND NOT name IN_LIST ember_compiled_alone
           AND NOT source MATCHES "^${CMAKE_BINARY_DIR}/")
            set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${batch})
        endif()
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

function(ember_batch_all)
    foreach(target Core Network Test Gui Widgets QWindowsIntegrationPlugin QOffscreenIntegrationPlugin)
        ember_batch(${target})
    endforeach()
endfunction()

cmake_language(DEFER CALL ember_batch_all)
