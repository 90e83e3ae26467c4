"""Installs, uses and removes Emberscope for Windows, in a new Wine prefix and on a display of its own."""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path
from urllib.parse import unquote

from screen import Screen
from windows_window import use_window
from wine import Wine, windows_path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
SAMPLE = "share/emberscope/samples/fashion-mnist"
UNINSTALLER = "Uninstall Emberscope.exe"
PANEL_COLOUR = "srgb(255,243,228)"
#: The installer's exit statuses.
IS_RUNNING, BAD_FOLDER = 3, 4


def step(title: str) -> None:
    print(f"== {title}", flush=True)


def expect_same(what: str, found: set, expected: set) -> None:
    if found != expected:
        lines = [f"+ {each}" for each in found - expected] + [f"- {each}" for each in expected - found]
        raise SystemExit("\n".join([f"{what} differ:", *sorted(lines)[:40]]))


def contents(folder: Path) -> dict[str, bytes]:
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


class Proof:
    def __init__(self, wine: Wine, screen: Screen, packages: Path) -> None:
        self.wine, self.screen = wine, screen
        (self.installer,) = packages.glob("emberscope-*-setup.exe")
        (self.archive,) = packages.glob("emberscope-*-windows-*.zip")
        self.drive = wine.prefix / "drive_c"
        (self.home,) = (folder.parent for folder in self.drive.glob("users/*/AppData"))
        self.installed = self.home / "AppData/Local/Programs/Emberscope"
        self.menu = self.home / "AppData/Roaming/Microsoft/Windows/Start Menu/Programs"
        self.settings = self.home / "AppData/Local/emberscope"
        self.work = self.drive / "Modèles 模型"
        self.portable = self.work / "ember scope"

    def cli(self, *arguments: str | Path, status: int = 0) -> str:
        return self.wine.run(self.installed / "bin/emberscope-cli.exe", *arguments, status=status)

    def state(self) -> set[str]:
        """The registry, and the files outside the temporary, working and settings folders, less Wine's notes.

        Qt's file dialog keeps its history under a key that all Qt programs share, so that stays too.
        """
        places = [self.home, self.drive / "ProgramData", self.drive / "Program Files"]
        files = {
            str(file)
            for place in places
            for file in place.rglob("*")
            if {"Temp", self.settings.name}.isdisjoint(file.parts)
        }
        keys = self.wine.registry("HKCU\\Software") | self.wine.registry("HKLM\\Software")
        return files | {
            key for key in keys if not re.search(r"\\(Wine|Fonts|QtProject)\b|\\Explorer\\(User )?Shell Folders", key)
        }

    def prepare(self) -> None:
        """Makes what Windows has and a new Wine prefix lacks, and what the installer must leave alone."""
        for folder in (self.installed.parent, self.menu, self.work, self.settings):
            folder.mkdir(parents=True, exist_ok=True)
        (self.settings / "kept.txt").write_text("The user's")
        for key in ("Classes", *(f"Microsoft\\Windows\\CurrentVersion\\{name}" for name in ("App Paths", "Uninstall"))):
            self.wine.run("reg", "add", f"HKCU\\Software\\{key}\\Other", "/f")
        self.wine.run("reg", "add", "HKCU\\Software\\Classes\\.onnx", "/ve", "/d", "Other", "/f")

    def set_scale(self, percent: int) -> None:
        dots = str(96 * percent // 100)
        self.wine.run(
            "reg", "add", "HKCU\\Control Panel\\Desktop", "/v", "LogPixels", "/t", "REG_DWORD", "/d", dots, "/f"
        )

    def unpack(self) -> None:
        step("Unpack the archive, move it, and follow the manual's links")
        with zipfile.ZipFile(self.archive) as archive:
            archive.extractall(self.work)
        next(self.work.glob("emberscope-*")).rename(self.portable)
        assert "Usage" in self.wine.run(self.portable / "bin/emberscope-cli.exe", "--help")
        for page in self.portable.rglob("*.html"):
            for path, anchor in re.findall(r'(?:href|src)="([^":#]*)(?:#([^"]*))?"', page.read_text()):
                target = page.parent / unquote(path) if path else page
                assert target.is_file(), f"{page.name} links to {path}"
                assert not anchor or f'id="{unquote(anchor)}"' in target.read_text(), f"{page.name}: {path}#{anchor}"

    def expect_installed(self, folder: Path, *others: str) -> None:
        found, packed = contents(folder), contents(self.portable)
        expect_same("The installed files", set(found), {*packed, UNINSTALLER, *others})
        assert all(found[name] == content for name, content in packed.items())
        assert (self.menu / "Emberscope Manual.lnk").is_file()

    def install(self, percent: int) -> None:
        step(f"Install through the pages, at {percent}%")
        self.set_scale(percent)
        setup = self.wine.start(self.installer)
        self.screen.await_window("Emberscope Setup")
        self.screen.picture(f"setup-folder-{percent}")
        self.screen.press("Return")
        self.screen.eventually("the last page", lambda: PANEL_COLOUR in self.screen.corner())
        self.screen.await_window("Emberscope Setup")
        self.screen.picture(f"setup-done-{percent}")
        self.screen.press("alt+o", "Return")
        assert setup.wait(timeout=60) == 0
        self.expect_installed(self.installed)

    def use_command_line(self) -> None:
        step("Compare, edit in place, run and generate on the command line")
        sample, model = self.installed / SAMPLE, self.work / "modèle.mpk"
        shutil.copyfile(sample / "model.mpk", model)
        assert "modèle.mpk" in self.cli("inspect", model, "--stats")
        self.cli("convert", model, model.with_suffix(".bpk"))
        self.cli("diff", model, model.with_suffix(".bpk"))
        self.cli("diff", model, sample / "checkpoint/model-1.mpk", status=1)
        self.cli("convert", model, model, "--precision", "bf16", "--force")
        assert "bf16" in self.cli("inspect", model)
        self.cli("check", sample.with_suffix(".carton"))
        reply = self.cli("generate", FIXTURES / "hub/llama", "--prompt", "Hello", "--max-tokens", "8", "--json")
        assert json.loads(reply)["ids"]

        step("Use the libraries that are loaded at run time")
        self.cli("inspect", FIXTURES / "python/model.nemo")
        self.cli("run", FIXTURES / "hub/resnet", "--input", FIXTURES / "pictures/whole/progressive.jpg")
        self.cli("run", FIXTURES / "hub/whisper", "--input", FIXTURES / "sound/lossy.ogg")
        self.cli("inspect", FIXTURES / "python/legacy.h5")
        self.cli("graph", FIXTURES / "peers/model.onnx", "--output", self.screen.pictures / "graph.png", "--force")

    def use_window(self, percent: int) -> None:
        step(f"Open, compare, edit, save, run and generate in the window, at {percent}%")
        assert (self.menu / "Emberscope.lnk").is_file()
        use_window(self.wine, self.screen, self.installed, self.work, percent)

    def refuse_while_running(self) -> None:
        step("Change nothing while a program is running")
        # It cannot end while its output is unread.
        command = self.installed / "bin/emberscope-cli.exe", "--generate", "man"
        with self.wine.start(*command, stdout=subprocess.PIPE, pipesize=4096) as running:
            os.read(running.stdout.fileno(), 1)
            self.wine.run(self.installer, "/S", status=IS_RUNNING)
            self.run_with_folder(self.installed / UNINSTALLER, "_?=", self.installed, status=IS_RUNNING)
            running.communicate()
        self.expect_installed(self.installed)

    def run_with_folder(self, program: Path, option: str, folder: Path, status: int = 0) -> None:
        """NSIS takes the rest of the line for the folder, and no quotes."""
        self.wine.run(program, "/S", *(option + windows_path(folder, self.wine.prefix)).split(" "), status=status)

    def move(self) -> Path:
        step("Refuse unfit folders, and move to one that holds a file of the user's")
        folder = self.work / "My Tools"
        (folder / "bin").mkdir(parents=True)
        (folder / "Manual.html").write_text("Another program's")
        for unfit in (folder, folder / "Manual.html/below"):
            self.run_with_folder(self.installer, "/D=", unfit, status=BAD_FOLDER)
        for unfit in ("relative", "Q:\\no\\drive"):
            self.wine.run(self.installer, "/S", f"/D={unfit}", status=BAD_FOLDER)
        self.expect_installed(self.installed)
        (folder / "Manual.html").rename(folder / "bin/notes.txt")
        self.run_with_folder(self.installer, "/D=", folder)
        self.expect_installed(folder, "bin/notes.txt")
        assert not self.installed.exists()
        return folder

    def uninstall(self, folder: Path) -> None:
        step("Uninstall")
        self.wine.run(folder / UNINSTALLER, "/S")
        # The uninstaller goes on as a copy of itself.
        self.screen.eventually("the uninstaller", lambda: len(list(folder.rglob("*"))) <= 2)
        assert contents(folder) == {"bin/notes.txt": b"Another program's"}

    def run(self) -> None:
        self.prepare()
        self.unpack()
        before = self.state()
        self.install(100)
        added = self.state() - before
        assert not [key for key in added if key.startswith("[HKEY_LOCAL_MACHINE")], "It would need an administrator."
        assert '[HKEY_CURRENT_USER\\Software\\Classes\\.onnx] @="Other"' in self.wine.registry(
            "HKCU\\Software\\Classes"
        )
        self.use_command_line()
        self.use_window(100)
        self.refuse_while_running()
        (self.installed / "Manual.html").write_text("An earlier version's")
        self.install(200)
        self.use_window(200)
        settings = contents(self.settings)
        self.uninstall(self.move())
        assert "kept.txt" in settings and contents(self.settings) == settings
        expect_same("The files and the registry", self.state(), before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="the folder of the installer and the archive")
    packages = parser.parse_args().packages.resolve()
    pictures = packages / "pictures/windows"
    with (
        tempfile.TemporaryDirectory(prefix="emberscope-wine-") as prefix,
        Screen(pictures) as screen,
        Wine(Path(prefix)) as wine,
    ):
        Proof(wine, screen, packages).run()
    step(f"The proof passed. Its pictures are in {pictures}")


if __name__ == "__main__":
    main()
