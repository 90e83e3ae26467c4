"""Fuzzes each parser in turn. The corpus and the findings are kept in the cache, so a run goes on from the last."""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OPTIONS = [
    "-print_funcs=0",
    "-print_final_stats=1",
    "-max_len=32768",
    "-rss_limit_mb=2048",
    "-malloc_limit_mb=1024",
    "-timeout=0",
    "-report_slow_units=3600",
]


def used_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def last(pattern: str, log: str) -> str:
    return ["0", *re.findall(pattern, log)][-1]


def fuzz(fuzzer: Path, target: str, seconds: int, home: Path) -> bool:
    corpus, log = home / target / "corpus", home / target / "log.txt"
    corpus.mkdir(parents=True, exist_ok=True)
    command = [str(fuzzer), f"--target={target}"]
    subprocess.run([*command, f"--seeds={corpus}"], check=True)
    command += [f"--cpu-seconds={seconds}", *OPTIONS, f"-artifact_prefix={home / target}/"]
    start = used_seconds()
    with log.open("w") as output:
        status = subprocess.run([*command, str(corpus)], stderr=output, check=False).returncode
    text = log.read_text(errors="replace")
    runs, edges = last(r"number_of_executed_units: (\d+)", text), last(r" cov: (\d+)", text)
    print(f"{target:<12} {used_seconds() - start:5.0f} s {int(runs):>10,} runs {int(edges):>7,} edges", flush=True)
    if status != 0:
        for line in re.findall(r"^(?:FINDING|SUMMARY|.*Assertion|.*Test unit written).*", text, re.MULTILINE):
            print(f"    {line}")
        print(f"    The whole report is in {log}", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="of processor time for each target")
    parser.add_argument("targets", nargs="*", help="all by default")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = scratch  # a crash leaves its files behind
        # That check makes each exception cost more than a whole input. The ordinary tests keep it.
        os.environ["ASAN_OPTIONS"] = "detect_stack_use_after_return=0"
        os.environ["LSAN_OPTIONS"] = f"suppressions='{Path(__file__).resolve().parents[1] / 'leaks.supp'}'"
        # A copy, so that the fuzzer can be built again meanwhile.
        fuzzer = Path(shutil.copy(Path(os.environ["EMBERSCOPE_BUILD"]) / "tests/bin/fuzzer", scratch))
        known = subprocess.check_output([fuzzer, "--list"], text=True).split()
        if unknown := set(arguments.targets) - set(known):
            parser.error(f"there is no target {', '.join(unknown)}; choose from {', '.join(known)}")
        home = Path(os.environ["EMBERSCOPE_CACHE"]) / "fuzz"
        clean = [fuzz(fuzzer, target, arguments.seconds, home) for target in arguments.targets or known]
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
