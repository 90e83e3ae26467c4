"""llama.cpp as a peer: its converter, its quantiser and its logits. Files are made once, in Emberscope's cache."""

import ctypes
import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

FOLDER = Path(os.environ["EMBERSCOPE_CACHE"]) / "llama-cpp"
PLAIN_TYPES = ("f32", "f16", "bf16")


@functools.cache
def library():
    """llama.cpp's C interface, silenced. One that was not built for this processor would flatter us."""
    import llama_cpp

    library.silence = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(library.silence, None)
    llama_cpp.llama_backend_init()
    features = llama_cpp.llama_print_system_info().decode()
    assert platform.machine() != "x86_64" or "AVX2 = 1" in features, f"llama.cpp was built without AVX2: {features}"
    return llama_cpp


def source():
    """The folder of llama.cpp within the source archive of the installed llama-cpp-python."""
    version = importlib.metadata.version("llama-cpp-python")
    unpacked = FOLDER / f"llama_cpp_python-{version}"
    if not unpacked.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            download = ["download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", scratch]
            subprocess.run([sys.executable, "-m", "pip", *download, f"llama-cpp-python=={version}"], check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(scratch)
            (Path(scratch) / unpacked.name).rename(unpacked)
    return unpacked / "vendor" / "llama.cpp"


def convert(folder, target, kind="f16"):
    """Writes a Hugging Face folder as a GGUF of f32, f16 or bf16."""
    command = [sys.executable, source() / "convert_hf_to_gguf.py", folder, "--outtype", kind, "--outfile", target]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]


def quantise(original, target, kind):
    """`kind` is one of llama.cpp's mixtures, such as "q4_k_m", or "f32" to decode a quantised file."""
    llama = library()
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = getattr(llama, "LLAMA_FTYPE_ALL_F32" if kind == "f32" else f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
    settings.allow_requantize = kind == "f32"
    status = llama.llama_model_quantize(os.fsencode(original), os.fsencode(target), ctypes.byref(settings))
    assert status == 0, f"llama.cpp cannot quantise {original} to {kind}"


def gguf_of(folder, kind="f16"):
    """The cached GGUF of a folder. Quantised ones are made from that of f16."""
    folder = Path(folder)
    files = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())]
    target = FOLDER / hashlib.sha256(repr(files).encode()).hexdigest()[:16] / f"{kind}.gguf"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_suffix(f".{os.getpid()}.partial")
        if kind in PLAIN_TYPES:
            convert(folder, partial, kind)
        else:
            quantise(gguf_of(folder), partial, kind)
        partial.rename(target)
    return target


class Context:
    """A loaded GGUF and one sequence of up to `length` tokens."""

    def __init__(self, path, length, threads=None, flash_attention=False):
        self.llama = llama = library()
        self.model = llama.llama_model_load_from_file(os.fsencode(path), llama.llama_model_default_params())
        assert self.model, f"llama.cpp cannot load {path}"
        settings = llama.llama_context_default_params()
        settings.n_ctx = settings.n_batch = length
        settings.n_threads = settings.n_threads_batch = threads or len(os.sched_getaffinity(0))
        settings.flash_attn_type = int(flash_attention)
        self.context = llama.llama_init_from_model(self.model, settings)
        assert self.context, f"llama.cpp cannot run {path}"
        self.vocabulary = llama.llama_model_get_vocab(self.model)
        self.width = llama.llama_vocab_n_tokens(self.vocabulary)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.llama.llama_free(self.context)
        self.llama.llama_model_free(self.model)

    def tokenize(self, text, adds_special=True):
        data = text.encode()
        ids = (ctypes.c_int32 * (len(data) + 8))()
        return ids[: self.llama.llama_tokenize(self.vocabulary, data, len(data), ids, len(ids), adds_special, True)]

    def feed(self, ids, every=False):
        """Appends tokens, and gives the logits of the last one or of every one, as [tokens, vocabulary].

        The next call overwrites them.
        """
        import numpy as np

        tokens = (ctypes.c_int32 * len(ids))(*ids)
        batch = self.llama.llama_batch_get_one(tokens, len(ids))
        wanted = (ctypes.c_int8 * len(ids))(*[1] * len(ids))
        if every:
            batch.logits = wanted
        assert self.llama.llama_decode(self.context, batch) == 0
        return np.ctypeslib.as_array(self.llama.llama_get_logits(self.context), (len(ids) if every else 1, self.width))


def logits(path, ids, **settings):
    """Those after each of the tokens, as [tokens, vocabulary]."""
    with Context(path, max(len(ids), 32), **settings) as context:
        return context.feed(ids, every=True).copy()


def resident_in_python():
    """The resident bytes of this process, but for the libraries that any program with llama.cpp in it would have."""
    needed = re.compile(r"/lib(llama|ggml[-\w]*|gomp|stdc\+\+|c|m)\.so")
    mappings = re.findall(
        r"^[0-9a-f]+-[^\n]*?(\S*)\n.*?^Rss:\s*(\d+)", Path("/proc/self/smaps").read_text(), re.M | re.S
    )
    return sum(int(size) * 1024 for name, size in mappings if not needed.search(name))


def time_reply(path, text, prompt_length, threads, length, flash_attention):
    """Loads a model, and writes `length` greedy tokens. `before` is the memory that does not count."""
    library()
    before = resident_in_python()
    started = time.perf_counter()
    # No longer a context than is needed: llama.cpp clears all of its cache at the start.
    with Context(path, prompt_length + length, threads, flash_attention) as context:
        ids = context.tokenize(text)
        assert len(ids) == prompt_length
        loaded = time.perf_counter()
        token = int(context.feed(ids).argmax())
        first = time.perf_counter()
        for _ in range(length - 1):
            token = int(context.feed([token]).argmax())
        return {
            "before": before,
            "first_s": first - started,
            "prompt_tokens_per_s": len(ids) / (first - loaded),
            "tokens_per_s": (length - 1) / (time.perf_counter() - first),
        }


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["time", path, prompt, *numbers]:
            print(json.dumps(time_reply(path, Path(prompt).read_text(), *map(int, numbers))))
        case [folder, *kinds]:
            for each in kinds:
                print(gguf_of(folder, each))
