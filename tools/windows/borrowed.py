"""Takes from the host's packages what needs no building: libraries that are only headers, and MinGW's zlib."""

import shutil
import tempfile
from pathlib import Path

from recipe import Build, publish
from workshop import PREFIX, TARGET, locked, output, write

PACKAGES = """libboost-dev libcli11-dev libeigen3-dev libexpected-dev libflatbuffers-dev libmsgpack-cxx-dev
libprotozero-dev libtomlplusplus-dev libz-mingw-w64-dev nlohmann-json3-dev""".split()
#: Where a package's files go. Those in other folders, and zlib's DLL, are left out.
FOLDERS = {
    "/usr/include/": "include/",
    f"/usr/{TARGET}/include/": "include/",
    f"/usr/{TARGET}/lib/libz.a": "lib/libz.a",
}
BOOST = Path("/usr/include/boost")


def compile_toml(staged: Path) -> None:
    """Its headers hold its implementation too."""
    with tempfile.TemporaryDirectory() as name:
        build = Build(staged, Path(name), ["-O1", "-std=c++20", "-DTOML_HEADER_ONLY=0", "-DTOML_IMPLEMENTATION"])
        write(build.folder / "toml.cpp", "#include <toml++/toml.h>\n")
        build.library("libtomlplusplus.a", [build.folder / "toml.cpp"], "include")
        shutil.copytree(build.staged, staged, dirs_exist_ok=True)


def borrow(package: str) -> None:
    if package == "libboost-dev":
        # That one only depends on the package with the headers.
        package = output("dpkg-query", "--search", BOOST / "version.hpp").split(":")[0]
    source, version = output("dpkg-query", "-W", "-f", "${source:Package} ${source:Version}", package).split()
    stamp = PREFIX / "stamps" / source
    with locked(source), tempfile.TemporaryDirectory() as name:
        if stamp.exists() and stamp.read_text() == version:
            return
        for file in output("dpkg-query", "--listfiles", package).splitlines():
            for origin, target in FOLDERS.items():
                if file.startswith(origin) and Path(file).is_file() and not file.startswith(f"{BOOST}/"):
                    write(Path(name, target + file.removeprefix(origin)), Path(file).read_bytes())
        if source == "tomlplusplus":
            compile_toml(Path(name))
        publish(source, Path(name), Path("/usr/share/doc", package, "copyright"), source, version)
        # We include two of Boost's 15,000 headers.
        if source.startswith("boost") and not (PREFIX / "include/boost").exists():
            (PREFIX / "include").mkdir(exist_ok=True)
            (PREFIX / "include/boost").symlink_to(BOOST)
        write(stamp, version)


def borrow_all() -> None:
    for package in PACKAGES:
        borrow(package)
