"""eole, the fastest peer on a CPU, set up with the reference model and seqkit's own subwords.

It runs from an environment of its own; docs/performance.md says how to make one.
"""

import json
import re
import statistics
from pathlib import Path

import sentencepiece

from measure import Measured, measure

_REPORT_STEPS = 10


def write_config(folder: Path, data: Path, subwords: Path, steps: int) -> Path:
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(subwords))
    (folder / "vocab").write_text("".join(f"{pieces.id_to_piece(at)}\t1\n" for at in range(1, len(pieces))))
    config = {
        "seed": 1,
        "src_vocab": str(folder / "vocab"),
        "share_vocab": True,
        "report_every": _REPORT_STEPS,
        "data": {"corpus_1": {"path_src": str(data / "train.de"), "path_tgt": str(data / "train.en")}},
        "transforms": ["sentencepiece"],
        "transforms_configs": {
            "sentencepiece": dict.fromkeys(("src_subword_model", "tgt_subword_model"), str(subwords))
        },
        "model": {
            "hidden_size": 512,
            "layers": 2,
            "input_feed": 1,
            "embeddings": {"word_vec_size": 256, "position_encoding_type": None},
            "encoder": {"encoder_type": "brnn", "rnn_type": "LSTM"},
            "decoder": {"decoder_type": "rnn", "rnn_type": "LSTM", "global_attention": "general"},
        },
        "training": {
            "model_path": str(folder / "model"),
            "train_steps": steps,
            "save_checkpoint_steps": steps,
            "valid_steps": 10**6,
            "batch_type": "tokens",
            "batch_size": 2304,
            "normalization": "tokens",
            "bucket_size": 30_000,
            "num_workers": 0,
            "compute_dtype": "bf16",
            "optim": "adam",
            "learning_rate": 0.002,
            "decay_method": "none",
            "max_grad_norm": 1.0,
            "dropout": [0.3],
            "label_smoothing": 0.1,
        },
    }
    (folder / "train.yaml").write_text(json.dumps(config))
    return folder / "train.yaml"


def train(eole: Path, config: Path, threads: int) -> tuple[float, Measured]:
    """Its own count of target tokens a second, without the first report."""
    run = measure(eole, "train", "-config", config, threads=threads)
    return statistics.mean(map(float, re.findall(r"\d+/\s*(\d+) tok/s", run.messages)[1:])), run


def predict(eole: Path, model: Path, source: Path, output: Path, batch: int, threads: int) -> Measured:
    search = [
        "-beam_size",
        5,
        "-batch_size",
        batch,
        "-batch_type",
        "sents",
        "-max_length",
        100,
        "-compute_dtype",
        "bf16",
    ]
    return measure(eole, "predict", "-model_path", model, "-src", source, "-output", output, *search, threads=threads)
