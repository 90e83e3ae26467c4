"""Converts a model from every release and encoding to every other, and has real Burn judge each result.

`python -m burn.matrix [TEMPLATE...]`, in tests/interop and with EMBERSCOPE_CLI set, prints the tables of
docs/burn-compatibility.md.
"""

import enum
import itertools
import os
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from burn import judge
from burn.answers import forward_differs
from burn.workshop import PRECISIONS, Converted, Workshop, encodings, minor, native_extension

MODELS = ["zoo", "tree", "mlp"]
TEMPLATES = ["none", "file", "rust"]
STORES = ("bpk", "safetensors")


class Verdict(enum.Enum):
    RIGHT = "right"
    REFUSED = "refused by Emberscope"
    REJECTED = "rejected by Burn"
    WRONG = "wrong"


@dataclass(frozen=True)
class End:
    release: str
    encoding: str
    extension: str
    precision: str

    def name(self, model: str) -> str:
        return f"{model}-{self.precision}.{self.extension}"


@dataclass(frozen=True)
class Case:
    model: str
    source: End
    target: End
    template: str

    def __str__(self) -> str:
        ends = (f"{end.release} {end.name(self.model)}" for end in (self.source, self.target))
        return f"{' -> '.join(ends)}, template {self.template}"

    @property
    def moves_reset_gate(self) -> bool:
        """Burn 0.17 changed what a Gru computes by default. Only the Rust source shows that the zoo keeps the old."""
        return self.model == "zoo" and (minor(self.source.release) < 17) != (minor(self.target.release) < 17)

    @property
    def keeps_ids(self) -> bool:
        # Later releases hash the UUIDs of 0.13, and stores apply ids only from 0.22.
        stored = "safetensors" not in (self.source.encoding, self.target.encoding)
        applied = self.target.encoding != "bpk" or minor(self.target.release) >= 22
        return stored and applied and (minor(self.source.release) > 13 or minor(self.target.release) == 13)

    @property
    def renewed_ids(self) -> tuple[int, ...]:
        """Burn 0.22 gives the running statistics of a BatchNorm new ids whenever it loads them."""
        return (
            (14, 15)
            if self.model == "zoo" and max(map(minor, (self.source.release, self.target.release))) >= 22
            else ()
        )


@dataclass(frozen=True)
class Result:
    case: Case
    verdict: Verdict
    detail: str


def ends(release: str, encoding: str) -> Iterator[End]:
    """Goes round the encoding's recorders and precisions for ever."""
    # A store keeps f16, which the backend of 0.20 does not have.
    precisions = PRECISIONS[1:] if encoding in STORES and minor(release) == 20 else PRECISIONS
    pairs = itertools.product(precisions, encodings(release)[encoding])
    return itertools.cycle(End(release, encoding, extension, precision) for precision, extension in pairs)


def cases(model: str, source: str, target: str) -> Iterator[Case]:
    """Every pair of encodings with every kind of template. Recorders and precisions take turns."""
    sources = {encoding: ends(source, encoding) for encoding in encodings(source)}
    targets = {encoding: ends(target, encoding) for encoding in encodings(target)}
    # Each pair of releases starts elsewhere in the round, or a recorder would always meet the same partner.
    for rounds, release in ((sources, target), (targets, source)):
        for encoding_ends in rounds.values():
            for _ in range(judge.RELEASES.index(release) * (1 + MODELS.index(model))):
                next(encoding_ends)
    for template, one, other in itertools.product(TEMPLATES, sources, targets):
        yield Case(model, next(sources[one]), next(targets[other]), template)


def template_of(case: Case, workshop: Workshop) -> Path | None:
    if case.template == "rust":
        return judge.model_source(case.model)
    if case.template == "file":
        is_mould = case.target.encoding == "bin" and case.source.encoding != "bin"
        extension = "bin" if is_mould else native_extension(case.target.release)
        return workshop.template(case.target.release, f"{case.model}-full.{extension}")
    return None


def convert(case: Case, workshop: Workshop) -> Converted:
    # Unasked, a record for 0.13 is not made half, as its default recorder would misread that.
    keeps_precision = case.target.precision == case.source.precision and not (
        case.source.encoding in STORES and case.source.precision == "half" and minor(case.target.release) == 13
    )
    return workshop.convert(
        workshop.source(case.source.release, case.source.name(case.model)),
        case.target.name(case.model),
        burn_version=case.target.release,
        precision=None if keeps_precision else case.target.precision,
        template=template_of(case, workshop),
        accept_loss=case.template == "file" and case.moves_reset_gate,
    )


def run(workshop: Workshop, template: str, model: str, source: str, target: str) -> list[Result]:
    own_files = [[workshop.native(source, f"{model}-{precision}")] for precision in PRECISIONS]
    wanted = dict(zip(PRECISIONS, judge.ask(source, ["forward", model], own_files), strict=True))
    conversions = {case: convert(case, workshop) for case in cases(model, source, target) if case.template == template}
    written = [case for case, converted in conversions.items() if converted.status == 0]
    answers = judge.ask(target, ["forward", model], [[conversions[case].file] for case in written])

    results = [
        Result(case, Verdict.REFUSED if converted.refused else Verdict.WRONG, converted.messages)
        for case, converted in conversions.items()
        if converted.status != 0
    ]
    for case, answer in zip(written, answers, strict=True):
        narrowest = min(case.source.precision, case.target.precision, key=PRECISIONS.index)
        difference = forward_differs(answer, wanted[narrowest], same_ids=case.keeps_ids, but=case.renewed_ids)
        fault = Verdict.REJECTED if "error" in answer else Verdict.WRONG
        results.append(Result(case, fault if difference else Verdict.RIGHT, difference or ""))
    return results


def run_all(workshop: Workshop, template: str) -> list[Result]:
    # The plain model is there to show what needs no template.
    models = [model for model in MODELS if model != "mlp" or template == "none"]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = itertools.product(models, judge.RELEASES, judge.RELEASES)
        return list(itertools.chain.from_iterable(pool.map(lambda job: run(workshop, template, *job), jobs)))


def table(results: list[Result], label: Callable[[End], str]) -> str:
    cells = defaultdict(Counter)
    for result in results:
        cells[label(result.case.source), label(result.case.target)][result.verdict] += 1
    labels = sorted({row for row, _ in cells})
    lines = [["from \\ to", *labels], ["---"] * (len(labels) + 1)]
    for row in labels:
        lines.append([row, *(f"{cells[row, to][Verdict.RIGHT]}/{cells[row, to].total()}" for to in labels)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def print_tables(results: list[Result]) -> None:
    for release in judge.RELEASES:
        print(
            f"To {release}:", dict(Counter(one.verdict.value for one in results if one.case.target.release == release))
        )
    print("", table(results, lambda end: end.release), table(results, lambda end: end.encoding), "", sep="\n\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shop = Workshop(Path(scratch))
        for kind in sys.argv[1:] or TEMPLATES:
            print("Template:", kind)
            print_tables(run_all(shop, kind))
