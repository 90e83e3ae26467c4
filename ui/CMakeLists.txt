if(WIN32)
    # tools/windows/qt.py builds these two, and neither Qt Print Support nor Qt Multimedia.
    ember_windows_library(Qt6::Svg -lQt6Svg)
    target_include_directories(Qt6::Svg INTERFACE ${EMBER_WINDOWS_PREFIX}/include/QtSvg)
    add_library(QCustomPlotQt6::QCustomPlotQt6 STATIC IMPORTED GLOBAL)
    set_target_properties(QCustomPlotQt6::QCustomPlotQt6 PROPERTIES
        IMPORTED_LOCATION ${EMBER_WINDOWS_PREFIX}/lib/libqcustomplot.a INTERFACE_LINK_LIBRARIES Qt6::Widgets)
    set(drawing Qt6::Svg)
    set(speaker run/windows/speaker.cpp)
    set(sound Qt6::Core ember_base)
else()
    find_package(QCustomPlotQt6 REQUIRED)
    set(drawing Qt6::Svg Qt6::PrintSupport)
    set(speaker run/speaker.cpp)
    set(sound Qt6::Multimedia)
endif()

# The heavy loops are all in core, so more optimisation here would only cost build time.
add_compile_options($<$<CONFIG:Release>:-O1>)
ember_precompiled(ui_headers HEADERS ${EMBER_WIDGET_HEADERS} LINK Qt6::Widgets ${drawing})

# A library of its own keeps Qt Multimedia's flags away from the precompiled headers.
add_library(ember_speaker STATIC ${speaker})
target_include_directories(ember_speaker PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ember_speaker PRIVATE ${sound})

ember_sources(ui_sources .)
list(FILTER ui_sources EXCLUDE REGEX "/speaker\\.cpp$")
add_library(ember_ui STATIC ${ui_sources})
set_target_properties(ember_ui PROPERTIES AUTOMOC ON AUTOGEN_ORIGIN_DEPENDS OFF)
target_link_libraries(ember_ui PUBLIC ember_api Qt6::Widgets PRIVATE ember_speaker ${drawing}
                      QCustomPlotQt6::QCustomPlotQt6)
target_precompile_headers(ember_ui REUSE_FROM ui_headers)

file(GLOB icons CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/icons/*.svg)
qt_add_resources(ember_ui icons PREFIX /icons BASE ${PROJECT_SOURCE_DIR}/resources/icons FILES ${icons})
# Any copy of the program can register itself with the desktop.
set(installer_files emberscope.desktop.in emberscope.mime.xml icons/48.png icons/128.png icons/256.png)
list(TRANSFORM installer_files PREPEND ${PROJECT_SOURCE_DIR}/installer/)
qt_add_resources(ember_ui installer PREFIX / BASE ${PROJECT_SOURCE_DIR} FILES ${installer_files})
qt_add_resources(ember_ui theme PREFIX / BASE common FILES common/theme.qss)
