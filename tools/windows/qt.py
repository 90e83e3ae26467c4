"""Qt and QCustomPlot for the window. The host's Qt of the same version supplies moc and rcc."""

from functools import partial
from pathlib import Path
from shutil import copytree

from debian_source import NEXT_RELEASE
from linked import PNG
from recipe import Build, Recipe
from workshop import CACHE, write

HERE = Path(__file__).with_suffix("")

#: What Emberscope does not use. Debian's source also lacks the headers that `tabletevent` needs.
#: `direct2d` stays, since text on a dense screen is drawn through DirectWrite only with it.
UNUSED = """
    opengl dynamicgl vulkan egl sql dbus xml concurrent printsupport icu openssl schannel ssl dtls ocsp zstd brotli glib
    androiddeployqt windeployqt pkg_config direct2d1_1 tabletevent tuiotouch
    http networkdiskcache dnslookup socks5 networkproxy udpsocket sspi gssapi networklistmanager topleveldomain
    jalalicalendar islamiccivilcalendar hijricalendar concatenatetablesproxymodel transposeproxymodel
    pdf textodfwriter movie systemtrayicon
    graphicsview graphicseffect mdiarea wizard calendarwidget datetimeedit columnview dial lcdnumber fontcombobox
    fontdialog colordialog errormessage progressdialog splashscreen commandlinkbutton datawidgetmapper toolbox
    keysequenceedit scroller style_windowsvista
""".split()
#: Libraries of which Qt compiles its own copy.
BUNDLED = "pcre2 jpeg freetype harfbuzz doubleconversion textmarkdownreader libb2".split()

OPTIONS = (
    "-DQT_HOST_PATH=/usr",
    "-DQT_HOST_PATH_CMAKE_DIR=/usr/lib/x86_64-linux-gnu/cmake",
    "-DBUILD_SHARED_LIBS=ON",
    "-DQT_BUILD_TESTS=OFF",
    "-DQT_BUILD_EXAMPLES=OFF",
    "-DQT_USE_DEFAULT_CMAKE_OPTIMIZATION_FLAGS=ON",
    "-DCMAKE_C_FLAGS_RELEASE=-O1 -DNDEBUG",
    "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG",
)


def configure_base(build: Build) -> None:
    # Checkouts come and go, and CMake remembers where this file was.
    unity = CACHE / "QtUnity.cmake"
    write(unity, (HERE / "Unity.cmake").read_text())
    build.configure(f"-DCMAKE_PROJECT_QtBase_INCLUDE={unity}")


def build_base(build: Build) -> None:
    configure_base(build)
    build.ninja()
    build.run("cmake", "--install", ".", "--strip")


def build_project(name: str, build: Build) -> None:
    """Builds the source with a CMake project of ours."""
    project = copytree(HERE / name, build.folder / "project", dirs_exist_ok=True)
    build.cmake(f"-DSOURCE={build.source}", below=str(project))


BASE = Recipe(
    "qt6-base",
    build_base,
    (
        *OPTIONS,
        "-DINPUT_opengl=no",
        "-DINPUT_openssl=no",
        "-DFEATURE_system_png=ON",
        *(f"-DFEATURE_{feature}=OFF" for feature in UNUSED),
        *(f"-DFEATURE_system_{library}=OFF" for library in BUNDLED),
    ),
    [PNG],
)
RECIPES = [
    BASE,
    Recipe("qt6-svg", partial(build_project, "svg"), OPTIONS, [BASE], release=NEXT_RELEASE),
    Recipe("qcustomplot", partial(build_project, "plot"), OPTIONS, [BASE]),
]
