"""The baseline for headlines: a story's first words, as many as do best on the validation data.

python benchmarks/first_words.py AG_HEADLINES
"""

import json
import sys
from pathlib import Path

from seqkit.metrics import rouge_l


def score(split, words):
    rows = [json.loads(line) for line in Path(sys.argv[1], f"{split}.jsonl").read_text().splitlines()]
    return rouge_l([" ".join(row["text"].split()[:words]) for row in rows], [row["headline"] for row in rows])


best = max(range(4, 21), key=lambda words: score("val", words))
print(f"the first {best} words: ROUGE-L {score('val', best):.4f} on validation, {score('test', best):.4f} on test data")
