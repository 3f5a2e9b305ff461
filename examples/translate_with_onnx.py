"""Greedy translation without torch: python translate_with_onnx.py RUN/onnx "Ein Hund läuft." """

import sys

import numpy as np
import onnxruntime
import sentencepiece

START, END, SPECIALS = 2, 3, 4  # a token's id is its SentencePiece id plus SPECIALS

folder, text = sys.argv[1:]
encoder, step = (onnxruntime.InferenceSession(f"{folder}/{name}.onnx") for name in ("encoder", "step"))
pieces = sentencepiece.SentencePieceProcessor(f"{folder}/assets/tokenizer.sentencepiece")


def run(session, inputs):
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


source = [piece + SPECIALS for piece in pieces.encode(text)] + [END]
carried = run(encoder, {"source.values": np.array([source]), "source.lengths": np.array([len(source)])})
tokens = [START]
while tokens[-1] != END and len(tokens) < 2 * len(source) + 10:
    outputs = run(step, carried | {"tokens": np.array(tokens[-1:])})
    tokens.append(int(outputs.pop("log_probs")[0].argmax()))
    carried |= {name.removeprefix("next_"): value for name, value in outputs.items()}
print(pieces.decode([token - SPECIALS for token in tokens if token >= SPECIALS]))
