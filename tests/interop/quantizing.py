"""What llama.cpp makes of a quantised GGUF."""

import ctypes
import os

import gguf
import llama_cpp_peer
import numpy as np

MIXES = """q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k_s q3_k_m q3_k_l q4_k_s q4_k_m q5_k_s q5_k_m q6_k iq4_nl iq4_xs
f16 bf16""".split()


def types_in(path):
    reader = gguf.GGUFReader(path)
    types = {tensor.name: tensor.tensor_type.name for tensor in reader.tensors}
    return types | {"file type": reader.fields["general.file_type"].contents()}


def log_probabilities(path, chunks):
    parts = []
    for ids in chunks:
        logits = llama_cpp_peer.logits(path, ids)
        logits -= logits.max(axis=1, keepdims=True)
        parts.append(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))
    return np.concatenate(parts)


class Judge:
    """Gives the mean over positions of KL(reference ‖ file) in nats, on `count` chunks that are spread over a text."""

    def __init__(self, reference, text, count, length):
        with llama_cpp_peer.Context(reference, 32) as context:
            ids = context.tokenize(text)
        self.chunks = [ids[index * len(ids) // count :][:length] for index in range(count)]
        self.wanted = log_probabilities(reference, self.chunks)

    def __call__(self, path):
        difference = self.wanted - log_probabilities(path, self.chunks)
        return float((np.exp(self.wanted) * difference).sum(axis=1).mean(dtype=np.float64))


def quantise_with_importances(original, target, kind, imatrix):
    """llama.cpp's quantiser, given the means of an importance matrix in its GGUF form."""

    class Entry(ctypes.Structure):
        _fields_ = (("name", ctypes.c_char_p), ("data", ctypes.c_void_p), ("size", ctypes.c_size_t))

    stored = {tensor.name: tensor.data for tensor in gguf.GGUFReader(imatrix).tensors}
    names = [name.removesuffix(".counts") for name in stored if name.endswith(".counts")]
    means = {name.encode(): stored[f"{name}.in_sum2"] / stored[f"{name}.counts"] for name in names}
    # An entry without a name ends the list.
    entries = (Entry * (len(means) + 1))(*[Entry(name, each.ctypes.data, each.size) for name, each in means.items()])
    llama = llama_cpp_peer.library()
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
    settings.imatrix = ctypes.cast(entries, dict(settings._fields_)["imatrix"])
    assert llama.llama_model_quantize(os.fsencode(original), os.fsencode(target), ctypes.byref(settings)) == 0
