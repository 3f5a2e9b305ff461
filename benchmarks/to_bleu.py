"""The whole command from raw text to a test score, with a cold cache.

python benchmarks/to_bleu.py MULTI30K [--threads 1]
"""

import argparse
import json
import tempfile
from pathlib import Path

from measure import SEQKIT, measure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--threads", type=int)
args = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    places = f"data.dir={args.data}", f"data.cache={scratch}/cache", f"out={scratch}/run"
    run = measure(*SEQKIT, "fit", "multi30k_quick", *places, "report=false", threads=args.threads)
    bleu = json.loads(Path(scratch, "run/metrics.json").read_text())["test/bleu"]
print(f"BLEU {bleu:.1f} after {run.seconds:.0f} s, with {run.peak_mb:,.0f} MB")
