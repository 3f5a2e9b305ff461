"""The share of sampled poems that have the form asked for.

python benchmarks/poem_forms.py runs/tang_poems
"""

import re
import sys

import seqkit

FORMS = {
    "wuyan_jueju": (4, 5),
    "qiyan_jueju": (4, 7),
    "wuyan_lushi": (8, 5),
    "qiyan_lushi": (8, 7),
}  # lines, characters
SAMPLES = 100


def main() -> None:
    model, right = seqkit.load(sys.argv[1]), 0
    for form, (lines, characters) in FORMS.items():
        poems = model.predict([form] * SAMPLES)
        count = sum(bool(re.fullmatch(rf"(\w{{{characters}}}[，。？！]){{{lines}}}", poem)) for poem in poems)
        print(f"{form}: {count} of {SAMPLES}, {len(set(poems))} different; {poems[0]}")
        right += count
    print(f"in all: {right / SAMPLES / len(FORMS):.1%}")


if __name__ == "__main__":
    main()
