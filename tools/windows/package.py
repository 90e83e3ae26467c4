"""Packs the programs for Windows as an installer and as a portable archive."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "bundle"))
import dlls
import manual
from licences import Package, debian_contents, source_address, write_licences
from packages import COMPRESSION, NAME, ROOT, VERSION, whole
from programs import BundleError, output_of

SOURCES = ROOT / "installer/windows"
#: The window finds these from where its program is.
SAMPLES = "share/emberscope/samples"
DOCUMENTS = "share/doc/emberscope"
QT_PLUGINS = "platforms/qwindows iconengines/qsvgicon imageformats/qgif imageformats/qjpeg imageformats/qsvg".split()
#: A file of each part of MinGW that is linked into every program.
STATIC_RUNTIME = ["crt2.o", "libmingwex.a", "libgcc.a", "libstdc++.a", "libwinpthread.a"]
INSTALLER_STUB = Path("/usr/share/nsis/Stubs/lzma_solid-amd64-unicode")
LICENCE_INTRODUCTION = """\
# What Emberscope for Windows holds, and under which licences

Emberscope is free software under the GNU General Public License, version 3 or later: see `common-licenses/GPL-3`.
Each package below has its copyright notices and licence under its name. Where one of them refers to
`/usr/share/common-licenses`, read `common-licenses` here.

The libraries are built from these packages of Debian by the recipes in `tools/windows` of Emberscope's source. MinGW's
runtime and zlib are Debian's own binaries, and NSIS is part of the installer alone. To use another build of a DLL, put
it in `bin` under the name that ours has.
"""


def add_binaries(tree: Path, build: Path, prefix: Path) -> dict[Path, Path]:
    """Gives the origin of each."""
    programs = [build / "bin/emberscope-cli.exe", build / "bin/emberscope.exe"]
    for program in programs:
        if not program.is_file():
            raise BundleError(f"{program} is missing. `./dev windows` builds it.")
    # Apart from Qt's, a DLL is built to be loaded on first use, and no import names it.
    built = [file for folder in (build, prefix) for file in folder.glob("bin/*.dll") if not file.is_symlink()]
    wanted = [(file.name, file) for file in (*programs, *built) if not file.match("Qt6*")]
    wanted += [(f"{name}.dll", prefix / f"plugins/{name}.dll") for name in QT_PLUGINS]
    return dlls.gather(wanted, built, tree / "bin")


def add_licences(tree: Path, origins: Mapping[Path, Path], build: Path, prefix: Path) -> None:
    foreign = {copy.relative_to(tree).as_posix(): file for copy, file in origins.items() if build not in file.parents}
    contents: dict[Package, list[str]] = {}
    # Every package without a DLL counts, since a static library or a header leaves no file to trace.
    for record in prefix.glob("share/licences/*/package.json"):
        built = json.loads(record.read_text())
        source, version, files = built["source"], built["version"], {prefix / name for name in built["files"]}
        package = Package(source, version, source_address(source, version), (record.with_name("copyright"),))
        packed = [name for name, file in foreign.items() if file in files]
        if packed or not any(file.suffix == ".dll" for file in files):
            contents[package] = packed
        foreign = {name: file for name, file in foreign.items() if file not in files}
    contents |= debian_contents(foreign, [*map(dlls.compiler_file, STATIC_RUNTIME), INSTALLER_STUB])
    write_licences(tree / DOCUMENTS / "licences", contents, LICENCE_INTRODUCTION)
    manual.write_licence_page(tree / DOCUMENTS / "licences", tree / "Licences.html")


def add_documents(tree: Path) -> None:
    """The window shows the Markdown, and a browser the HTML."""
    documents = tree / DOCUMENTS
    shutil.copytree(ROOT / "resources/samples", tree / SAMPLES, ignore=shutil.ignore_patterns("target", "Cargo.lock"))
    shutil.copytree(ROOT / "docs", documents / "docs")
    for name in ("README.md", "CHANGELOG.md"):
        shutil.copyfile(ROOT / name, documents / name)
    shutil.copyfile(ROOT / "installer/debian/copyright", documents / "copyright")
    places = {ROOT / file.relative_to(documents): file for file in files_in(documents)}
    places |= {ROOT / "resources/samples" / file.relative_to(tree / SAMPLES): file for file in files_in(tree / SAMPLES)}
    pages = {source: place.with_suffix(".html") for source, place in places.items() if source.suffix == ".md"}
    pages[ROOT / "README.md"] = tree / "Manual.html"
    manual.write_manual(pages, places | {ROOT / "LICENSE": tree / "Licences.html"})
    (tree / "Command Prompt.cmd").write_text((SOURCES / "prompt.cmd").read_text(), newline="\r\n")


def files_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


def write_zip(tree: Path, target: Path) -> None:
    with whole(target) as partial, zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
        for file in files_in(tree):
            archive.write(file, f"{NAME}/{file.relative_to(tree)}", zipfile.ZIP_DEFLATED, COMPRESSION)


def file_list(tree: Path) -> str:
    """The installer's two macros. It names every file, so that uninstalling deletes no other."""

    def quoted(text: str) -> str:
        if set(text) & set('$"*?:<>|\\'):
            raise BundleError(f"The installer cannot hold the name {text}. Rename it.")
        return '"' + text.replace("/", "\\") + '"'

    files = [file.relative_to(tree) for file in files_in(tree)]
    folders = sorted({folder for file in files for folder in file.parents[:-1]}, reverse=True)
    lines = ["!macro EachFile action"]
    lines += [
        f"!insertmacro ${{action}} {quoted(str(file).removesuffix(file.name))} {quoted(file.name)}" for file in files
    ]
    lines += ["!macroend", "!macro EachFolder action"]
    lines += [f"!insertmacro ${{action}} {quoted(str(folder))}" for folder in folders]
    return "\n".join([*lines, "!macroend", ""])


def write_installer(tree: Path, icons: Path, target: Path, compressor: str) -> None:
    names, panel = tree.with_name("files.nsh"), tree.with_name("panel.bmp")
    names.write_text(file_list(tree), encoding="utf-8-sig")
    # The last page's picture, at twice its size for a dense screen.
    placing = "-background #fff3e4 -gravity north -splice 0x90 -extent 328x628 -alpha remove -alpha off".split()
    output_of("convert", icons / "256.png", *placing, f"BMP3:{panel}")
    with whole(target) as partial:
        values = {
            "VERSION": VERSION,
            "TREE": tree,
            "FILE_LIST": names,
            "ICON": icons / "emberscope.ico",
            "PANEL": panel,
            "OUTPUT": partial,
            "KIBIBYTES": sum(file.stat().st_size for file in files_in(tree)) // 1024,
            "COMPRESSOR": compressor,
        }
        defines = [f"-D{name}={value}" for name, value in values.items()]
        subprocess.run(["makensis", "-V2", "-WX", *defines, SOURCES / "emberscope.nsi"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("--prefix", type=Path, required=True, help="where the libraries are installed")
    parser.add_argument("--output", type=Path, required=True, help="the folder for the two packages")
    parser.add_argument("--compressor", choices=["lzma", "zlib"], default="lzma", help="zlib is quicker, and larger")
    arguments = parser.parse_args()
    build, prefix, output = arguments.build.resolve(), arguments.prefix.resolve(), arguments.output.resolve()
    archive, installer = output / f"{NAME}-windows-x86_64.zip", output / f"{NAME}-windows-x86_64-setup.exe"
    with tempfile.TemporaryDirectory(prefix="emberscope-") as folder:
        tree = Path(folder, NAME)
        origins = add_binaries(tree, build, prefix)
        add_documents(tree)
        add_licences(tree, origins, build, prefix)
        for earlier in output.glob("emberscope-*-windows-*"):
            earlier.unlink()
        write_zip(tree, archive)
        write_installer(tree, build / "icon", installer, arguments.compressor)
    for package in (installer, archive):
        print(f"Wrote {package}, {package.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    try:
        main()
    except (BundleError, subprocess.CalledProcessError) as error:
        sys.exit(f"Emberscope cannot be packed for Windows: {error}")
