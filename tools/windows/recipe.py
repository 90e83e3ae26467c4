"""Builds one library for MinGW, once, and installs it into the prefix.

`PREFIX/share/licences/NAME/` gets its `copyright`, and `package.json` with its source package, version and files.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from debian_source import RELEASE, fetch_source, newest_version
from workshop import CACHE, PREFIX, ROOT, TARGET, BuildError, locked, output, write

CC, CXX = f"{TARGET}-gcc-posix", f"{TARGET}-g++-posix"
#: cmake/Mingw.cmake says why.
UNALIGNED_MOVES = "-Wa,-muse-unaligned-vector-move"
JOBS = f"-j{len(os.sched_getaffinity(0))}"
LICENCES = PREFIX / "share/licences"


@dataclass(frozen=True)
class Build:
    """What a recipe works with. `folder` outlives the build, so one that was stopped goes on from where it was."""

    source: Path
    folder: Path
    options: Sequence[str]

    @property
    def staged(self) -> Path:
        """What the recipe leaves here goes into the prefix."""
        return self.folder / "staged" / PREFIX.relative_to("/")

    def run(self, *command: str | Path, **variables: str) -> None:
        log = self.folder / "build.log"
        settings = {"DESTDIR": str(self.folder / "staged"), "PKG_CONFIG_LIBDIR": str(PREFIX / "lib/pkgconfig")}
        # Flags in the environment are meant for the host's compiler.
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("FLAGS")}
        with log.open("a") as file:
            done = subprocess.run(
                command, cwd=self.folder, env=inherited | settings | variables, stdout=file, stderr=subprocess.STDOUT
            )
        if done.returncode != 0:
            lines = log.read_text(errors="replace").splitlines()
            errors = [line for line in lines if re.search(r"\berror:|undefined reference", line)]
            end = "\n".join(errors[:30] or lines[-30:])
            raise BuildError(f"{end}\n{shlex.join(map(str, command))} failed. All its output is in {log}.")

    def configure(self, *options: str, below: str = ".") -> None:
        """Runs CMake with the recipe's options and these."""
        # Checkouts come and go, and CMake remembers where its toolchain file was.
        toolchain = CACHE / "Mingw.cmake"
        write(toolchain, (ROOT / "cmake/Mingw.cmake").read_text())
        common = ["-GNinja", "-Wno-dev", "-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_INSTALL_PREFIX={PREFIX}"]
        self.run("cmake", "--toolchain", toolchain, *common, *self.options, *options, self.source / below)

    def ninja(self, *targets: str) -> None:
        self.run("ninja", JOBS, "-k0", *targets)

    def cmake(self, *options: str, below: str = ".") -> None:
        """Configures, builds and installs."""
        self.configure(*options, below=below)
        self.ninja()
        self.run("cmake", "--install", ".", "--strip")

    def files(self, patterns: str, without: str = "") -> list[Path]:
        """The source's files that match the patterns, which spaces separate. Each must match one."""
        found: set[Path] = set()
        for pattern in patterns.split():
            if not (matches := set(self.source.glob(pattern))):
                raise BuildError(f"{self.source} has no {pattern}. Its recipe was written for Debian 12's version.")
            found |= matches
        return sorted(found.difference(*(self.source.glob(pattern) for pattern in without.split())))

    def install(self, files: Iterable[Path], folder: str) -> None:
        for file in files:
            write(self.staged / folder / file.name, file.read_bytes())

    def compile(
        self, sources: Iterable[Path], includes: str = ".", flags: Sequence[str] = (), precompiled: str = ""
    ) -> list[str]:
        """Makes objects, with the recipe's options as flags. `precompiled` is a header in `folder` for them all.

        For most libraries this takes less time than their own build systems need to examine the compiler.
        """
        folders = [self.folder, *(self.source / folder for folder in includes.split()), PREFIX / "include"]
        common = ["-DNDEBUG", UNALIGNED_MOVES, *(f"-I{folder}" for folder in folders), *self.options, *flags]
        objects = {source: f"objects/{self.place_of(source)}.o" for source in sources}
        rules = [f"rule compile\n  command = $compiler {shlex.join(common)} -MMD -MF $out.d -c $in -o $out"]
        rules.append("  depfile = $out.d\n  deps = gcc")

        def add(target: str, source: Path, header: str = "") -> None:
            # In C, a call with no declaration shows a wrong configuration, and would cut a pointer to 32 bits.
            is_cxx = source.suffix in (".cc", ".cpp", ".hpp")
            compiler, warnings = (CXX, "-w") if is_cxx else (CC, "-Werror=implicit-function-declaration")
            after, first = (f" | {header}.gch", f" -include {header}") if header else ("", "")
            rules.append(f"build {target}: compile {str(source).replace(' ', '$ ')}{after}")
            rules.append(f"  compiler = {compiler}{first} -O2 {warnings}")

        if precompiled:
            add(f"{precompiled}.gch", Path(precompiled))
        for source, target in objects.items():
            add(target, source, precompiled)
        write(self.folder / "build.ninja", "\n".join(rules) + "\n")
        self.ninja()
        return list(objects.values())

    def place_of(self, file: Path) -> Path:
        return file.relative_to(self.folder if file.is_relative_to(self.folder) else self.source)

    def link(self, name: str, objects: Sequence[str], libraries: str = "") -> None:
        """Makes and installs `libNAME.a`, or a `NAME.dll` that is linked with `libraries`."""
        (self.folder / name).unlink(missing_ok=True)
        if name.endswith(".a"):
            self.run(f"{TARGET}-ar", "qcs", name, *objects)
        else:
            self.run(CXX, "-shared", "-s", "-o", name, *objects, f"-L{PREFIX}/lib", *libraries.split())
        self.install([self.folder / name], "lib" if name.endswith(".a") else "bin")

    def library(
        self, name: str, sources: Iterable[Path], includes: str = ".", libraries: str = "", first: str = ""
    ) -> None:
        """`first` is text that every file starts with. It is compiled once, as windows.h takes a second each time."""
        if first:
            write(self.folder / "first.h", f"{first}\n")
        self.link(name, self.compile(sources, includes, precompiled="first.h" if first else ""), f"-static {libraries}")

    def fill(self, template: str, target: str, defined: str = "", **values: object) -> Path:
        """Writes into `folder` a header that CMake or autoconf would. The `defined` names are 1, and the rest unset."""
        known = dict.fromkeys(defined.split(), "1") | {name: str(value) for name, value in values.items()}

        def line(found: re.Match[str]) -> str:
            directive, name, value = found.groups()
            if name in known:
                return f"#define {name} {value.strip() if '$' in value or '@' in value else known[name]}"
            return f"#define {name} 0" if directive == "cmakedefine01" else f"/* #undef {name} */"

        directives = "cmakedefine01|cmakedefine" if "cmakedefine" in (text := self.read(template)) else "undef"
        text = re.sub(rf"^ *# *({directives}) +(\w+)(.*)$", line, text, flags=re.M)
        text = re.sub(r"@(\w+)@|\$\{(\w+)\}", lambda found: known.get(found[1] or found[2], "0"), text)
        write(self.folder / target, text)
        return self.folder / target

    def define(self, target: str, defined: str = "", **values: object) -> None:
        """Writes into `folder` a header of macros. The `defined` ones are 1."""
        macros = dict.fromkeys(defined.split(), 1) | values
        write(self.folder / target, "".join(f"#define {name} {value}\n" for name, value in macros.items()))

    def changed(self, file: str, old: str, new: str) -> Path:
        """Writes into `folder` a copy of a source file, with each `old` replaced, and the headers beside it."""
        if old not in (text := self.read(file)):
            raise BuildError(f"{self.source / file} has changed, and its recipe cannot find `{old}` in it.")
        for header in (self.source / file).parent.glob("*.h"):
            write((self.folder / "changed" / file).with_name(header.name), header.read_bytes())
        write(self.folder / "changed" / file, text.replace(old, new))
        return self.folder / "changed" / file

    def read(self, file: str) -> str:
        return (self.source / file).read_text(errors="replace")

    def numbers(self) -> list[str]:
        """The first three of the version."""
        version = re.split(r"-(?=\d)|really", self.source.name)[-2]
        return re.findall(r"\d+", version)[:3]


@dataclass(frozen=True)
class Recipe:
    #: Debian's source package.
    package: str
    steps: Callable[[Build], None] = Build.cmake
    options: Sequence[str] = ()
    needs: Sequence["Recipe"] = ()
    #: Only the version, the options and this decide whether a library is built again. Raise it when `steps` changes.
    revision: int = 1
    release: str = RELEASE


def publish(name: str, staged: Path, copyright_file: Path, package: str, version: str) -> None:
    """Copies a library's files into the prefix, removes those that it no longer has, and records its licence."""
    record = LICENCES / name / "package.json"
    files = sorted(str(file.relative_to(staged)) for file in staged.rglob("*") if file.is_file())
    for file in files:
        write(PREFIX / file, (staged / file).read_bytes())
        shutil.copymode(staged / file, PREFIX / file)
    for file in set(json.loads(record.read_text())["files"] if record.exists() else ()).difference(files):
        (PREFIX / file).unlink(missing_ok=True)
    write(LICENCES / name / "copyright", copyright_file.read_bytes())
    write(record, json.dumps({"source": package, "version": version, "files": files}, indent=1) + "\n")


def make(recipe: Recipe) -> None:
    """Brings the library and those that it needs up to date."""
    for need in recipe.needs:
        make(need)
    name = recipe.package
    version = newest_version(name, recipe.release)
    stamp, key = PREFIX / "stamps" / name, "\n".join([version, str(recipe.revision), *recipe.options]) + "\n"
    with locked(name):
        if stamp.exists() and stamp.read_text() == key:
            return
        print(f"Building {name} {version} for Windows", file=sys.stderr, flush=True)
        source = fetch_source(name, recipe.release)
        build = Build(source, CACHE / "build" / source.name, recipe.options)
        shutil.rmtree(build.folder / "staged", ignore_errors=True)
        build.staged.mkdir(parents=True)
        (build.folder / "build.log").unlink(missing_ok=True)
        recipe.steps(build)
        # The names of Debian's files leave out the version's epoch.
        exact = output("dpkg-parsechangelog", "--show-field=Version", folder=source).strip()
        publish(name, build.staged, source / "debian/copyright", name, exact)
        shutil.rmtree(build.folder / "staged")
        write(stamp, key)
