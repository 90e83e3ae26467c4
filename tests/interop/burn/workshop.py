"""Files written by every Burn release, and the converter that is tried on them."""

import itertools
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from burn import judge

PRECISIONS = ["half", "full", "double"]
SOURCE_SEED = 1
# A template holds other weights and ids, so that a converter which copies them is found out.
TEMPLATE_SEED = 2


@dataclass(frozen=True)
class Converted:
    file: Path
    status: int
    messages: str

    @property
    def refused(self) -> bool:
        return self.status == 2 and not self.file.exists()


def minor(release: str) -> int:
    return int(release.split(".")[1])


def encodings(release: str) -> dict[str, list[str]]:
    """The release's encodings, each with the extensions of the recorders and stores that use it."""
    found = {}
    if minor(release) < 22:
        found |= {"mpk": ["mpk", "mpk.gz", "memory.mpk"], "json": ["json", "json.gz"]}
        found |= {"bin": ["bin", "bin.gz", "memory.bin"]}
    if minor(release) >= 20:
        found |= {"bpk": ["bpk", "store.bpk"] if minor(release) >= 22 else ["bpk"], "safetensors": ["safetensors"]}
    return found


def native_extension(release: str) -> str:
    return "mpk" if minor(release) < 22 else "bpk"


class Workshop:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self._cli = os.environ["EMBERSCOPE_CLI"]
        (folder / "converted").mkdir()
        for release in judge.RELEASES:
            judge.write(release, folder / "sources" / release, SOURCE_SEED)
            judge.write(release, folder / "templates" / release, TEMPLATE_SEED)

    def source(self, release: str, name: str) -> Path:
        return self._folder / "sources" / release / name

    def native(self, release: str, stem: str) -> Path:
        return self.source(release, f"{stem}.{native_extension(release)}")

    def template(self, release: str, name: str) -> Path:
        return self._folder / "templates" / release / name

    def alone(self, source: Path) -> Path:
        """A copy in a folder of its own, where no other file can serve as its template."""
        folder = self._folder / "converted" / str(next(self._numbers))
        folder.mkdir()
        return Path(shutil.copy(source, folder))

    def convert(self, source: Path, name: str, *at_hand: Path, **options: str | Path | bool | None) -> Converted:
        """Converts to a new file whose name ends in `name`, with only `at_hand` beside the source.

        An option that is True is a flag, and one that is None or False is left out.
        """
        source = self.alone(source)
        for other in at_hand:
            shutil.copy(other, source.parent)
        file = source.with_name("new-" + name)
        command = [self._cli, "convert", source, file]
        for option, value in options.items():
            if value:
                command += ["--" + option.replace("_", "-"), *([] if value is True else [value])]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        return Converted(file, run.returncode, run.stdout + run.stderr)

    def must_convert(self, source: Path, name: str, *at_hand: Path, **options: str | Path | bool | None) -> Path:
        converted = self.convert(source, name, *at_hand, **options)
        assert converted.status == 0, converted.messages
        return converted.file
