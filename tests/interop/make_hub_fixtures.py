"""Writes tests/fixtures/hub/: a tiny random model of each family, with what transformers gives for it.

Each test module below has FIXTURES, from a folder's name to a function that fills the folder. Arguments pick folders.
"""

import importlib
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
MODULES = ["test_decoders", "test_hybrids", "test_encoders"]


def main(names):
    missing = set(names)
    for module in MODULES:
        if names and not missing:
            break
        if not (HERE / f"{module}.py").exists():
            continue
        for name, write in importlib.import_module(module).FIXTURES.items():
            if names and name not in names:
                continue
            missing.discard(name)
            folder = HERE.parent / "fixtures" / "hub" / name
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            write(folder)
            print(f"{name}: {sum(file.stat().st_size for file in folder.rglob('*') if file.is_file()):,} bytes")
    if missing:
        sys.exit(f"There is no fixture called {', '.join(sorted(missing))}.")


if __name__ == "__main__":
    main(sys.argv[1:])
