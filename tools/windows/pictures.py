"""GraphicsMagick as one DLL, with the coders of the six formats that core/media reads and no others."""

import re

from debian_source import NEXT_RELEASE
from linked import PNG, ZSTD
from recipe import Build, Recipe
from workshop import write

CODERS = "BMP GIF JPEG PNG TIFF WEBP".split()
#: What only its programs and X11 use.
UNUSED = "PreRvIcccm animate average command deprecate display montage segment static unix_port widget xwindow"
NO_COMMANDS = """
void MagickDestroyCommandInfo(void) {}
MagickPassFail MagickInitializeCommandInfo(void) { return MagickPass; }
"""
MAGICK_FEATURES = """HasJPEG HasPNG HasTIFF HasWEBP HasZLIB HasZSTD UseInstalledMagick DISABLE_COMPRESSED_FILES
STDC_HEADERS HAS_C__func__ HAVE_ATOLL HAVE_COSF HAVE_CRYPTGENRANDOM HAVE_DECL_VSNPRINTF HAVE_DIRENT_H HAVE_FABSF
HAVE_FSEEKO HAVE_FTIME HAVE_GETPID HAVE_INTTYPES_H HAVE_LOGF HAVE_MALLOC_H HAVE_PROCESS_H HAVE_RAISE HAVE_SEEKDIR
HAVE_SINF HAVE_SPAWNVP HAVE_SQRTF HAVE_STDINT_H HAVE_STDLIB_H HAVE_STRERROR HAVE_STRING_H HAVE_STRTOLL HAVE_SYS_STAT_H
HAVE_SYS_TYPES_H HAVE_TELLDIR HAVE_TIFFCONF_H HAVE_TIFFISCODECCONFIGURED HAVE_TIFFMERGEFIELDINFO
HAVE_TIFFSETERRORHANDLEREXT HAVE_TIFFSETTAGEXTENDER HAVE_TIFFSETWARNINGHANDLEREXT HAVE_TIFFSWABARRAYOFTRIPLES
HAVE_UNISTD_H HAVE_VSNPRINTF HAVE_VSPRINTF HAVE_WINCRYPT_H HAVE__EXIT HAVE__PCLOSE HAVE__POPEN X_DISPLAY_MISSING"""
TIFF_FEATURES = """CCITT_SUPPORT CHECK_JPEG_YCBCR_SUBSAMPLING DEFAULT_EXTRASAMPLE_AS_ALPHA HAVE_ASSERT_H HAVE_FCNTL_H
HAVE_IEEEFP HAVE_IO_H HAVE_SYS_TYPES_H HAVE_UNISTD_H JPEG_SUPPORT LOGLUV_SUPPORT LZW_SUPPORT MDI_SUPPORT NEXT_SUPPORT
OJPEG_SUPPORT PACKBITS_SUPPORT SUBIFD_SUPPORT THUNDER_SUPPORT USE_WIN32_FILEIO WEBP_SUPPORT ZIP_SUPPORT ZSTD_SUPPORT"""


def integer_types(pattern: str) -> dict[str, object]:
    return {
        pattern.format(f"{sign}INT{bits}"): f"{sign.lower()}int{bits}_t"
        for sign in ("", "U")
        for bits in (8, 16, 32, 64)
    }


def jpeg(build: Build) -> None:
    major, minor, patch = build.numbers()
    values = {"VERSION": f"{major}.{minor}.{patch}", "LIBJPEG_TURBO_VERSION_NUMBER": f"{major}{minor:0>3}{patch:0>3}"}
    features = "C_ARITH_CODING_SUPPORTED D_ARITH_CODING_SUPPORTED MEM_SRCDST_SUPPORTED"
    public = build.fill("jconfig.h.in", "jconfig.h", features, JPEG_LIB_VERSION=62, BITS_IN_JSAMPLE=8, **values)
    build.fill("jconfigint.h.in", "jconfigint.h", INLINE="inline", THREAD_LOCAL="", SIZE_T=8, **values)
    build.fill("jversion.h.in", "jversion.h")
    listed = re.findall(r"set\(JPEG_SOURCES ([^)$]*)\)", build.read("CMakeLists.txt"))[0]
    build.library("libjpeg.a", build.files(f"{listed} jaricom.c jcarith.c jdarith.c jsimd_none.c"))
    build.install([public, *build.files("jpeglib.h jmorecfg.h jerror.h")], "include")


def webp(build: Build) -> None:
    others = "src/dsp/*_mips* src/dsp/*_msa.c src/dsp/*_neon.c src/dsp/*_sse41.c src/mux/anim_encode.c"
    build.library("libwebp.a", build.files("src/*/*.c sharpyuv/*.c", without=f"{others} src/demux/*.c"))
    build.install(build.files("src/webp/*.h"), "include/webp")


def tiff(build: Build) -> None:
    values = integer_types("TIFF_{}_T") | {"TIFF_SSIZE_T": "int64_t", "SIZEOF_SIZE_T": 8, "STRIP_SIZE_DEFAULT": 8192}
    values |= {"TIFF_MAX_DIR_COUNT": 1 << 20, "STRIPCHOP_DEFAULT": "TIFF_STRIPCHOP"}
    parts = zip(("MAJOR", "MINOR", "MICRO"), build.numbers(), strict=True)
    values |= {f"LIBTIFF_{part}_VERSION": number for part, number in parts}
    values |= {"LIBTIFF_VERSION": ".".join(build.numbers()), "LIBTIFF_RELEASE_DATE": build.read("RELEASE-DATE").strip()}
    for name in ("tif_config.h", "tiffconf.h", "tiffvers.h"):
        build.fill(f"libtiff/{name}.cmake.in", name, TIFF_FEATURES, **values)
    build.library("libtiff.a", build.files("libtiff/tif_*.c", without="libtiff/tif_unix.c"), "libtiff")
    headers = build.files("libtiff/tiff.h libtiff/tiffio.h")
    build.install([*headers, build.folder / "tiffconf.h", build.folder / "tiffvers.h"], "include")


def magick(build: Build) -> None:
    sizes = {"SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}
    values: dict[str, object] = {
        f"SIZEOF_{sign}SIGNED_{name}": size for sign in ("", "UN") for name, size in sizes.items()
    }
    values |= {"SIZEOF_SIZE_T": 8, "SIZEOF_OFF_T": 8, "SIZEOF_UNSIGNED_INTP": 8, "_FILE_OFFSET_BITS": 64}
    build.fill("magick/magick_config.h.in", "magick/magick_config.h", MAGICK_FEATURES, QuantumDepth=16, **values)
    public = build.fill("magick/magick_config_api.h.in", "public/magick_config.h", QuantumDepth=16)
    types = {"INT8_T": "signed char", "INT16_T": "short", "INT32_T": "int", "INT64_T": "long long"}
    types |= {f"U{name}": f"unsigned {spelling.removeprefix('signed ')}" for name, spelling in types.items()}
    types |= dict.fromkeys(["UINTMAX_T", "UINTPTR_T", "MAGICK_SIZE_T"], "unsigned long long")
    types |= dict.fromkeys(["PTRDIFF_T", "MAGICK_SSIZE_T"], "long long")
    types |= {
        f"{name}_F": '"ll"' for name in "INT64 UINT64 UINTMAX UINTPTR PTRDIFF MAGICK_SIZE_T MAGICK_SSIZE_T".split()
    }
    made = build.fill("magick/magick_types.h.in", "magick/magick_types.h", INT32_F='""', UINT32_F='""', **types)
    version = build.fill(
        "magick/version.h.in",
        "magick/version.h",
        PACKAGE_NAME="GraphicsMagick",
        PACKAGE_VERSION=".".join(build.numbers()),
    )
    others = rf'^ *STATICM\("(?!({"|".join(CODERS)})").*$'
    modules = re.sub(others, "", build.read("magick/static.c"), flags=re.M).replace("method=AnalyzeImage;", ";")
    write(build.folder / "static.c", modules + NO_COMMANDS)
    coders = " ".join(f"coders/{name.lower()}.c" for name in CODERS)
    sources = build.files(f"magick/*.c {coders}", without=" ".join(f"magick/{name}.c" for name in UNUSED.split()))
    libraries = "-ltiff -lwebp -ljpeg -lpng16 -lzstd -lz -lgdi32"
    build.library(
        "libGraphicsMagick.dll", [*sources, build.folder / "static.c"], ".", libraries, '#include "magick/studio.h"'
    )
    build.install([*build.files("magick/*.h"), public, made, version], "include/GraphicsMagick/magick")


JPEG = Recipe("libjpeg-turbo", jpeg)
WEBP = Recipe("libwebp", webp, ["-O1"])
TIFF = Recipe("tiff", tiff, ["-O1"], [JPEG, WEBP, ZSTD], release=NEXT_RELEASE)
RECIPES = [Recipe("graphicsmagick", magick, ["-O1", "-D_MAGICKLIB_"], [JPEG, PNG, TIFF, WEBP, ZSTD])]
