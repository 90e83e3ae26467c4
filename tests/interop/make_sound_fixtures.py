"""Writes tests/fixtures/sound/: short sounds, and the features that the extractor of hub/whisper makes of each."""

from pathlib import Path

import numpy as np
import transformers
from test_preprocessing import chirp

FIXTURES = Path(__file__).parent.parent / "fixtures"
SOUNDS = {
    "plain.wav": (16000, 1, "PCM_16"),
    "stereo.wav": (22050, 2, "PCM_24"),
    "floats.wav": (8000, 1, "FLOAT"),
    "lossless.flac": (44100, 1, "PCM_16"),
    "lossy.ogg": (16000, 1, "VORBIS"),
    "lossy.mp3": (8000, 1, "MPEG_LAYER_III"),
}


def main():
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(FIXTURES / "hub" / "whisper")
    (folder := FIXTURES / "sound").mkdir(exist_ok=True)
    features = {}
    for name, form in SOUNDS.items():
        samples = chirp(folder / name, *form, seconds=0.06)
        features[name.replace(".", "_")] = extractor(samples, sampling_rate=16000)["input_features"]
    np.savez_compressed(folder / "features.npz", **features)


if __name__ == "__main__":
    main()
