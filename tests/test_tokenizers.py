import random
from pathlib import Path

import pytest
import sentencepiece

from seqkit import UserError
from seqkit.data import END, UNKNOWN, TokenizerSettings, learn_tokenizer
from seqkit.data.assets import load_assets, save_assets
from seqkit.data.vocabulary import Words
from seqkit_translation.sample import sample_pairs

CORPUS = [sentence for pair in sample_pairs(100) for sentence in pair]
AWKWARD = [
    "ﬁ ½ ①  two  spaces",
    "我爱 Python 3，你呢？",
    "नमस्ते दुनिया",
    "a\u00a0b\tc",
    "</s> <s> 🙂",
    '"It\'s (un)fair" - 3.5%',
]


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_subwords_lose_nothing_even_of_unseen_text(algorithm):
    tokenizer = learn_tokenizer(CORPUS, TokenizerSettings(algorithm=algorithm))
    rows = tokenizer.encode(AWKWARD)
    assert tokenizer.decode(rows) == AWKWARD
    assert not {token for row in rows for token in row} & {END, *tokenizer.unwritable()}


@pytest.mark.parametrize("kind", ["sentencepiece", "words", "characters"])
def test_a_stored_tokenizer_gives_the_same_ids_and_the_text_back(kind, tmp_path):
    tokenizer = learn_tokenizer(CORPUS + AWKWARD, TokenizerSettings(type=kind))
    save_assets({"it": tokenizer}, tmp_path / "assets")
    stored = load_assets(tmp_path / "assets")["it"]
    assert stored.encode(AWKWARD) == tokenizer.encode(AWKWARD)
    assert stored.decode(tokenizer.encode(AWKWARD)) == AWKWARD


def test_words_split_off_punctuation_and_chinese_characters():
    assert Words.split("Don't stop, 我爱 Bob.") == ["Don't", "stop", ", ", "我", "爱", " ", "Bob", "."]


def test_any_text_survives_splitting_into_words():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices("ab1  .,'-<>中あ\t\u0301", k=rng.randrange(12)))
        assert Words.join(Words.split(text)) == text


def test_limits_on_a_vocabulary():
    texts = ["a a a b b c"]
    for settings in ({"min_count": 2}, {"vocab_size": 6}):
        tokenizer = learn_tokenizer(texts, TokenizerSettings(type="words", **settings))
        assert tokenizer.encode(["a b c"]) == [[4, 5, UNKNOWN]]
        assert tokenizer.decode([[4, UNKNOWN, 5]]) == ["a <unk> b"]


def test_the_vocabulary_shrinks_to_what_the_corpus_supports():
    assert len(learn_tokenizer(["a b"], TokenizerSettings(vocab_size=8000))) < 300
    with pytest.raises(UserError, match=r"vocab_size of 100 is too small.* need \d+"):
        learn_tokenizer(CORPUS, TokenizerSettings(vocab_size=100))


def test_a_given_model_keeps_its_own_pieces():
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS), model_prefix="own", vocab_size=120, character_coverage=1.0, minloglevel=2
    )
    tokenizer = learn_tokenizer([], TokenizerSettings(model=Path("own.model")))
    own = sentencepiece.SentencePieceProcessor("own.model").encode(CORPUS[0])
    assert [token - 4 for token in tokenizer.encode(CORPUS[:1])[0]] == own
    assert tokenizer.decode(tokenizer.encode(CORPUS)) == CORPUS
    with pytest.raises(UserError, match="as a SentencePiece model"):
        learn_tokenizer([], TokenizerSettings(model=Path("own.vocab")))
