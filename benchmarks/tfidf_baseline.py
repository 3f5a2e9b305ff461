"""TF-IDF with logistic regression on a classification recipe's data. Needs scikit-learn.

    python benchmarks/tfidf_baseline.py datasets/airline_tweets FOLDER

The features and the regularisation are chosen on the validation set.
"""

import argparse

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score

from seqkit.corpus.splits import Splits
from seqkit.loading import open_recipe

FEATURES = {
    "word 1-2-grams": ("word", (1, 2)),
    "character 1-3-grams": ("char", (1, 3)),
    "character 1-5-grams": ("char", (1, 5)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("folder")
    args = parser.parse_args()
    splits = Splits(open_recipe(args.recipe, {"data.dir": args.folder}))
    records = {split: [each for each in splits.read(split) if each.is_complete] for split in ("train", "valid", "test")}
    texts, labels = (
        {split: [each[field] for each in rows] for split, rows in records.items()} for field in ("text", "label")
    )

    trials = []
    for name, (analyzer, sizes) in FEATURES.items():
        vectorizer = TfidfVectorizer(analyzer=analyzer, ngram_range=sizes, sublinear_tf=True, min_df=2).fit(
            texts["train"]
        )
        x = {split: vectorizer.transform(rows) for split, rows in texts.items()}
        for strength in (1, 3, 10, 30):
            model = LogisticRegression(C=strength, max_iter=1000).fit(x["train"], labels["train"])
            trials.append((model.score(x["valid"], labels["valid"]), f"{name}, C={strength}", model.predict(x["test"])))
    valid, name, predicted = max(trials, key=lambda trial: trial[0])
    accuracy, macro_f1 = accuracy_score(labels["test"], predicted), f1_score(labels["test"], predicted, average="macro")
    print(f"{name}: valid/accuracy {valid:.4f}, test/accuracy {accuracy:.4f}, test/macro_f1 {macro_f1:.4f}")


if __name__ == "__main__":
    main()
