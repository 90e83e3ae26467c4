"""Builds and runs the program that links one real Burn release."""

import functools
import json
import os
import subprocess
from pathlib import Path

CRATES = Path(__file__).resolve().parent
RELEASES = sorted(path.name for path in (CRATES / "releases").iterdir())
TARGET_DIR = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "emberscope" / "cargo"


def model_source(model: str) -> Path:
    return CRATES / "src" / "models" / f"{model}.rs"


@functools.cache
def program(release: str) -> Path:
    name = "burn-judge-" + release.replace(".", "-")
    subprocess.run(
        ["nice", "cargo", "build", "--quiet", "--locked", "--bin", name, "--target-dir", TARGET_DIR],
        cwd=CRATES / "releases" / release,
        check=True,
    )
    return TARGET_DIR / "debug" / name


def write(release: str, folder: Path, seed: int | None = None) -> dict:
    """Has the release write all of its files, and returns its description of them."""
    subprocess.run([program(release), "write", folder, *([] if seed is None else [str(seed)])], check=True)
    return json.loads((folder / "expected.json").read_text())


def ask(release: str, command: list[str], jobs: list[list[Path]]) -> list[dict]:
    """Gives one answer for each job (the files that the command needs). A refusal has the key `error`."""
    answers = []
    while len(answers) < len(jobs):
        files = [file for job in jobs[len(answers) :] for file in job]
        run = subprocess.run(
            [program(release), *command, *files],
            capture_output=True,
            text=True,
            env={**os.environ, "RUST_BACKTRACE": "0"},
            check=False,
        )
        if run.returncode > 0:
            raise RuntimeError(run.stderr)
        answers += [json.loads(line) for line in run.stdout.splitlines()]
        # Misread bincode can ask for terabytes, which aborts the process.
        if run.returncode < 0:
            answers.append({"error": f"killed by signal {-run.returncode}: {run.stderr[-200:]}"})
    return answers
