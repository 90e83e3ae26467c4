"""libsndfile, with FLAC, Vorbis, Opus and MP3 inside it, and soxr, each as one DLL."""

from debian_source import NEXT_RELEASE
from recipe import Build, Recipe
from workshop import write

SNDFILE_FEATURES = """COMPILER_IS_GCC CPU_IS_LITTLE_ENDIAN OS_IS_WIN32 USE_WINDOWS_API WIN32_TARGET_DLL
HAVE_EXTERNAL_XIPH_LIBS HAVE_MPEG HAVE_DECL_S_IRGRP HAVE_GETTIMEOFDAY HAVE_GMTIME HAVE_IMMINTRIN_H HAVE_INTTYPES_H
HAVE_IO_H HAVE_LOCALTIME HAVE_LRINT HAVE_LRINTF HAVE_SSIZE_T HAVE_STDBOOL_H HAVE_STDINT_H HAVE_SYS_TIME_H
HAVE_SYS_TYPES_H HAVE_UNISTD_H"""
#: libsndfile reads MP3 only if it can also write it. We write none, so these take LAME's place and refuse.
NO_MP3_ENCODER = """\
#include "sfconfig.h"
#include "common.h"
int mpeg_l3_encoder_init(SF_PRIVATE* file, int tag) { return SFE_UNIMPLEMENTED; }
int mpeg_l3_encoder_write_id3tag(SF_PRIVATE* file) { return SFE_UNIMPLEMENTED; }
int mpeg_l3_encoder_set_quality(SF_PRIVATE* file, double quality) { return SF_FALSE; }
int mpeg_l3_encoder_set_bitrate_mode(SF_PRIVATE* file, int mode) { return SF_FALSE; }
int mpeg_l3_encoder_get_bitrate_mode(SF_PRIVATE* file) { return -1; }
"""


def ogg(build: Build) -> None:
    build.library("libogg.a", build.files("src/*.c"), "include")
    build.install(build.files("include/ogg/*.h"), "include/ogg")


def vorbis(build: Build) -> None:
    programs = "lib/barkmel.c lib/psytune.c lib/tone.c lib/vorbisfile.c"
    build.library("libvorbis.a", build.files("lib/*.c", without=programs), "include lib")
    build.install(build.files("include/vorbis/*.h"), "include/vorbis")


def flac(build: Build) -> None:
    build.define(
        "config.h",
        "FLAC__NO_ASM FLAC__HAS_OGG HAVE_FSEEKO HAVE_INTTYPES_H HAVE_LROUND HAVE_STDINT_H",
        PACKAGE_VERSION=f'"{".".join(build.numbers())}"',
    )
    sources = build.files("src/libFLAC/*.c src/share/win_utf8_io/*.c", without="src/libFLAC/*_intrin_*")
    build.library("libFLAC.a", sources, "include src/libFLAC/include")
    build.install(build.files("include/FLAC/*.h"), "include/FLAC")


def opus(build: Build) -> None:
    sources = build.files("celt/*.c silk/*.c silk/float/*.c src/*.c", without="*/*_demo.c src/opus_compare.c")
    build.library("libopus.a", sources, "include celt silk silk/float")
    build.install(build.files("include/*.h"), "include/opus")


def mpg123(build: Build) -> None:
    build.configure(below="ports/cmake")
    build.ninja("libmpg123")
    build.install([build.folder / "src/libmpg123/libmpg123.a"], "lib")
    build.install(build.files("src/include/mpg123.h src/include/fmt123.h"), "include")


def sndfile(build: Build) -> None:
    sizes = {"DOUBLE": 8, "FLOAT": 4, "INT": 4, "INT64_T": 8, "LOFF_T": 0, "LONG": 4, "LONG_LONG": 8, "OFF64_T": 8}
    sizes |= {"OFF_T": 4, "SHORT": 2, "SIZE_T": 8, "SSIZE_T": 8, "VOIDP": 8, "WCHAR_T": 2}
    values = {f"SIZEOF_{name}_CODE": f"#define SIZEOF_{name} {size}" for name, size in sizes.items()}
    values |= {"PACKAGE_NAME": "libsndfile", "CPACK_PACKAGE_VERSION_FULL": ".".join(build.numbers()), "INLINE_CODE": ""}
    build.fill("src/config.h.cmake", "config.h", SNDFILE_FEATURES, **values)
    write(build.folder / "no_encoder.c", NO_MP3_ENCODER)
    others = "src/test_*.c src/new.c src/id3.c src/mpeg_l3_encode.c src/G72x/*_test.c"
    # LAME would also name a tag's genre.
    tags = build.changed("src/id3.c", "#if HAVE_MPEG", "#if 0")
    sources = [*build.files("src/*.c src/*/*.c", without=others), tags, build.folder / "no_encoder.c"]
    libraries = "-Wl,--export-all-symbols -lFLAC -lvorbis -lopus -logg -lmpg123 -lshlwapi"
    build.library("libsndfile.dll", sources, "include src", libraries)
    build.install(build.files("include/sndfile.h"), "include")


def soxr(build: Build) -> None:
    features = "HAVE_FENV_H HAVE_LRINT HAVE_STDBOOL_H HAVE_STDINT_H WITH_CR32 WITH_CR32S WITH_CR64 WITH_HI_PREC_CLOCK"
    build.fill("soxr-config.h.in", "soxr-config.h", f"{features} WITH_PFFFT")
    names = "soxr data-io dbesi0 filter fft4g64 cr cr32 fft4g32 cr64 cr32s pffft32s util32s"
    build.library("libsoxr.dll", [build.source / f"src/{name}.c" for name in names.split()], "src")
    build.install(build.files("src/soxr.h"), "include")


OGG = Recipe("libogg", ogg)
CODECS = [
    Recipe("libvorbis", vorbis, ["-O1"], [OGG]),
    Recipe("flac", flac, ["-O1", "-DHAVE_CONFIG_H", "-DFLAC__NO_DLL"], [OGG]),
    Recipe("opus", opus, ["-O1", "-DOPUS_BUILD", "-DVAR_ARRAYS", "-DHAVE_LRINT", "-DHAVE_LRINTF"]),
    Recipe(
        "mpg123",
        mpg123,
        ["-DBUILD_LIBOUT123=OFF", "-DBUILD_PROGRAMS=OFF", "-DCMAKE_C_FLAGS_RELEASE=-O1 -DNDEBUG"],
        release=NEXT_RELEASE,
    ),
]
RECIPES = [
    Recipe("libsoxr", soxr, ["-DSOXR_LIB", "-DSOXR_DLL", "-Dsoxr_EXPORTS"]),
    Recipe("libsndfile", sndfile, ["-O1", "-DFLAC__NO_DLL"], CODECS),
]
