"""The libraries that the programs link, all static. cmake/WindowsLibraries.cmake names their files."""

import re

from debian_source import NEXT_RELEASE
from recipe import Build, Recipe
from workshop import TARGET, output, write

#: What we ask of ICU's data: normal forms, graphemes, the names of encodings, and those of languages in English.
ICU_DATA = re.compile(
    r"nfkc\.nrm|cnvalias\.icu|u(emoji|layout)\.icu|brkitr/char\.brk|(brkitr/|lang/|)(root|en|pool|res_index)\.res"
)
CAIRO_FEATURES = "IMAGE_SURFACE MIME_SURFACE OBSERVER_SURFACE PNG_FUNCTIONS RECORDING_SURFACE USER_FONT WIN32_FONT"


def fmt(build: Build) -> None:
    build.library("libfmt.a", build.files("src/format.cc"), "include")
    build.install(build.files("include/fmt/*.h"), "include/fmt")


def highway(build: Build) -> None:
    build.library("libhwy.a", build.files("hwy/aligned_allocator.cc hwy/per_target.cc hwy/print.cc hwy/targets.cc"))
    for folder in ("hwy", "hwy/ops", "hwy/contrib/math"):
        build.install(build.files(f"{folder}/*.h"), f"include/{folder}")


def icu(build: Build) -> None:
    """The source has its data as one package, so the host's `icupkg` stands in for a first build of ICU's tools."""
    build.library("libicuuc.a", build.files("source/common/*.cpp"), "source/common")
    build.install(build.files("source/common/unicode/*.h"), "include/unicode")
    [whole] = build.files("source/data/in/icudt*l.dat")
    unused = (item for item in output("icupkg", "--list", whole).split() if not ICU_DATA.fullmatch(item))
    write(build.folder / "unused.txt", "\n".join(unused) + "\n")
    build.run("icupkg", "--ignore-deps", "--remove", "unused.txt", whole, whole.name)
    symbol = whole.name.replace("l.dat", "_dat")
    assembly = f'.section .rdata,"dr"\n.balign 16\n.globl {symbol}\n{symbol}: .incbin "{whole.name}"\n'
    (build.folder / "data.S").write_text(assembly)
    build.library("libicudt.a", [build.folder / "data.S"])


def png(build: Build) -> None:
    write(build.folder / "pnglibconf.h", build.read("scripts/pnglibconf.h.prebuilt"))
    build.library("libpng16.a", build.files("png*.c intel/*.c", without="pngtest.c"))
    build.install([*build.files("png.h pngconf.h"), build.folder / "pnglibconf.h"], "include")


def pixman(build: Build) -> None:
    numbers = dict(
        zip((f"PIXMAN_VERSION_{part}" for part in ("MAJOR", "MINOR", "MICRO")), build.numbers(), strict=True)
    )
    build.fill("pixman/pixman-version.h.in", "pixman-version.h", **numbers)
    others = " ".join(f"pixman/pixman-{name}.c" for name in "arm-* mips-* mmx vmx rvv ssse3 region".split())
    build.library("libpixman-1.a", build.files("pixman/*.c", without=others), "pixman")
    build.install([*build.files("pixman/pixman.h"), build.folder / "pixman-version.h"], "include")


def cairo(build: Build) -> None:
    features = (f"CAIRO_HAS_{name}" for name in [*CAIRO_FEATURES.split(), "WIN32_SURFACE"])
    build.define("cairo-features.h", " ".join(["CAIRO_FEATURES_H", *features]))
    lists = build.read("src/Makefile.sources").replace("\\\n", " ")
    wanted = r"^_?cairo_(?:|font_subset_|pdf_operators_|deflate_stream_|png_|win32_|win32_font_)sources = (.*)"
    names = re.findall(r"\S+\.c\b", " ".join(re.findall(wanted, lists, re.M)))
    build.library("libcairo.a", [build.source / "src" / name for name in names], "src")
    headers = build.files("cairo-version.h src/cairo.h src/cairo-deprecated.h")
    build.install([*headers, build.folder / "cairo-features.h"], "include/cairo")
    # Most commands draw nothing, and loading the desktop's libraries would be a large part of their start.
    called = set(re.findall(r" U (?:__imp_)?(\w+)", output(f"{TARGET}-nm", build.folder / "libcairo.a")))
    for name in ("gdi32", "user32"):
        offered = re.findall(r" I __imp_(\w+)", output(f"{TARGET}-nm", f"/usr/{TARGET}/lib/lib{name}.a"))
        lines = [f"LIBRARY {name}.dll", "EXPORTS", *sorted(called.intersection(offered)), ""]
        write(build.folder / f"{name}.def", "\n".join(lines))
        build.run(f"{TARGET}-dlltool", "--input-def", f"{name}.def", "--output-delaylib", f"libdelayed_{name}.a")
        build.install([build.folder / f"libdelayed_{name}.a"], "lib")


def deflate(build: Build) -> None:
    build.library("libdeflate.a", build.files("lib/*.c lib/x86/*.c"))
    build.install(build.files("libdeflate.h"), "include")


def kissfft(build: Build) -> None:
    build.library("libkissfft-float.a", build.files("kiss_fft.c kiss_fftr.c"))
    build.install(build.files("kiss_fft.h kiss_fftr.h"), "include/kissfft")


def oniguruma(build: Build) -> None:
    write(build.folder / "config.h", build.read("src/config.h.win64"))
    sources = "src/reg*.c src/st.c src/onig_init.c src/ascii.c src/utf8.c src/unicode.c src/unicode_*_key.c"
    build.library("libonig.a", build.files(sources, without="src/regpos*.c src/regext.c"), "src")
    build.install(build.files("src/oniguruma.h"), "include")


def re2(build: Build) -> None:
    sources = build.files("re2/*.cc util/rune.cc util/strutil.cc", without="re2/filtered_re2.cc re2/prefilter*.cc")
    # Debian leaves out the generated tables. The scripts read those of its package unicode-data.
    for script in build.files("re2/make_*"):
        table = build.folder / f"{script.stem.removeprefix('make_')}.cc"
        interpreter = "perl" if script.suffix == ".pl" else "python3"
        build.run("sh", "-c", '"$0" "$1" > "$2"', interpreter, script, table)
        sources.append(table)
    build.library("libre2.a", sources)
    build.install(build.files("re2/re2.h re2/set.h re2/stringpiece.h"), "include/re2")


def yaml(build: Build) -> None:
    major, minor, patch = build.numbers()
    numbers = {"YAML_VERSION_MAJOR": major, "YAML_VERSION_MINOR": minor, "YAML_VERSION_PATCH": patch}
    build.define("config.h", **numbers, YAML_VERSION_STRING=f'"{major}.{minor}.{patch}"')
    build.library("libyaml.a", build.files("src/*.c"), "include")
    build.install(build.files("include/yaml.h"), "include")


def zstd(build: Build) -> None:
    """Only libtiff refers to the compressor."""
    build.library("libzstd.a", build.files("lib/common/*.c lib/compress/*.c lib/decompress/*.c"))
    build.install(build.files("lib/zstd.h lib/zstd_errors.h"), "include")


#: For C++ above -O1; see cmake/Toolchain.cmake.
HOT_CXX = "-fno-ipa-ra"
PNG = Recipe("libpng1.6", png, ["-DPNG_INTEL_SSE"])
PIXMAN = Recipe("pixman", pixman, ["-O1", "-DPACKAGE=pixman", "-DUSE_SSE2"], release=NEXT_RELEASE)
CAIRO_OPTIONS = """-O1 -DCAIRO_WIN32_STATIC_BUILD -DHAVE_STDINT_H -DHAVE_UINT64_T -DHAVE___UINT128_T -DSIZEOF_VOID_P=8
-DSIZEOF_INT=4 -DSIZEOF_LONG=4 -DSIZEOF_LONG_LONG=8 -DHAVE_CXX11_ATOMIC_PRIMITIVES"""
ZSTD = Recipe("libzstd", zstd, ["-DZSTD_DISABLE_ASM"])
RECIPES = [
    Recipe("fmtlib", fmt, ["-std=c++20", HOT_CXX]),
    Recipe("highway", highway, ["-DHWY_STATIC_DEFINE", HOT_CXX]),
    Recipe("icu", icu, ["-O1", "-DU_COMMON_IMPLEMENTATION", "-DU_STATIC_IMPLEMENTATION", "-D_WIN32_WINNT=0x0A00"]),
    PNG,
    Recipe("cairo", cairo, CAIRO_OPTIONS.split(), [PIXMAN, PNG], revision=2),
    Recipe("libdeflate", deflate),
    Recipe("kissfft", kissfft, ["-Dkiss_fft_scalar=float"]),
    Recipe("libonig", oniguruma, ["-DONIG_STATIC"]),
    Recipe("re2", re2, ["-DNOMINMAX", HOT_CXX]),
    Recipe("libyaml", yaml, ["-DHAVE_CONFIG_H", "-DYAML_DECLARE_STATIC"]),
    ZSTD,
]
