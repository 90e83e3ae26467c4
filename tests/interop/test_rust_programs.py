"""rustc judges the golden results of the Rust reader. Run this file as a program to write them again.

A program in tests/fixtures/rust/programs has functions `case_…` that give a String, and no `main`.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest

PROGRAMS = sorted((Path(__file__).parents[1] / "fixtures/rust/programs").glob("*.rs"))


def results_of_rustc(program, folder):
    text = program.read_text()
    cases = re.findall(r"^fn (case_\w+)\(", text, re.MULTILINE)
    prints = "".join(f'println!("{case}: {{}}", {case}());' for case in cases)
    source = folder / "main.rs"
    source.write_text(f"{text}\nfn main() {{ {prints} }}\n")
    subprocess.run(["rustc", "--edition=2024", "--cap-lints=allow", source, "-o", folder / "main"], check=True)
    return subprocess.check_output([folder / "main"], text=True)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_golden_results_are_those_of_rustc(program, tmp_path):
    assert program.with_suffix(".txt").read_text() == results_of_rustc(program, tmp_path)


if __name__ == "__main__":
    for each in PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            each.with_suffix(".txt").write_text(results_of_rustc(each, Path(scratch)))
