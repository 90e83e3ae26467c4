"""Language models as ONNX graphs with a cache, and onnxruntime's greedy replies."""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime

DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def run_genai_builder(source, target, precision, provider="cpu"):
    folder = Path(find_spec("onnxruntime_genai").origin).parent / "models"
    arguments = ["builder", "-i", source, "-o", target, "-p", precision, "-e", provider, "-c", target / "cache"]
    sys.path.append(str(folder))
    with mock.patch.object(sys, "argv", [*map(str, arguments), "--extra_options", "hf_token=false"]):
        runpy.run_path(str(folder / "builder.py"), run_name="__main__")
    return target / "model.onnx"


def built_by_genai(kind, precision, folder, provider="cpu"):
    """A tiny random model. onnxruntime wants heads of 16 features or a multiple."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 16}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 256}
    sizes |= {"initializer_range": 0.3, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    own = {"gemma2": {"sliding_window": 6, "query_pre_attn_scalar": 8, "attn_logit_softcapping": 5.0}}.get(kind, {})
    config = transformers.AutoConfig.for_model(kind, tie_word_embeddings=False, **sizes, **own)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder / "source")
    return run_genai_builder(folder / "source", folder / "built", precision, provider)


def session_of(path, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def peer_steps(session, prompt, encoded=None, head_size=16, window=6):
    """Yields the logits after the prompt, and after each greedy token."""
    sizes = {"batch_size": 1, "kv_cache_dim": head_size, "past_sliding_length": window}
    pasts = {
        value.name: np.zeros([sizes.get(x, 0) if isinstance(x, str) else x for x in value.shape], DTYPES[value.type])
        for value in session.get_inputs()
        if value.name.startswith("past")
    }
    ids, done = list(prompt), 0
    while True:
        first = done if pasts else 0
        known = pasts | {
            "input_ids": np.array([ids[first:]]),
            "attention_mask": np.ones((1, len(ids)), np.int64),
            "position_ids": np.arange(first, len(ids))[None],
            "cache_position": np.arange(first, len(ids)),
            "use_cache_branch": np.array([done > 0]),
        }
        if encoded is not None:
            known |= {"encoder_hidden_states": encoded, "encoder_attention_mask": np.ones(encoded.shape[:2], np.int64)}
        values = session.run(None, {value.name: known[value.name] for value in session.get_inputs()})
        outputs = dict(zip((value.name for value in session.get_outputs()), values, strict=True))
        for name in pasts:
            if done == 0 or ".encoder." not in name:
                pasts[name] = outputs[name.replace("past_key_values", "present")]
        yield outputs["logits"][0, -1].astype(np.float32)
        done = len(ids)
        ids.append(int(outputs["logits"][0, -1].argmax()))


def peer_logits(path, prompt, count, **sizes):
    """Beside an encoder, the prompt goes to that, and the decoder starts with the token 0."""
    encoder, encoded = path.with_name("encoder_model.onnx"), None
    if encoder.exists():
        ids = np.array([prompt])
        prompt, encoded = [0], session_of(encoder).run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0]
    steps = peer_steps(session_of(path), prompt, encoded, **sizes)
    return np.array([next(steps) for _ in range(count)])


def greedy(logits):
    """The likeliest tokens, and their probabilities."""
    return logits.argmax(1).tolist(), (1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)).tolist()
