"""Continuing prompts by sampling or search."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

import torch
from torch import Tensor

from seqkit.data import END, PAD, UNKNOWN, Record, Tokenizer
from seqkit.nn import Padded
from seqkit.search import BannedTokens
from seqkit.task import Prediction
from seqkit_generation.model import LanguageModel
from seqkit_generation.settings import GenerationRecipe


def continue_prompts(
    recipe: GenerationRecipe,
    model: LanguageModel,
    tokenizer: Tokenizer,
    prompts: Padded,
    labels: Tensor | None,
    texts: Sequence[str],
    records: Sequence[Record],
    echo: Callable[[str], None] | None,
) -> list[Prediction]:
    """prompts [batch, time] start with the end token, and `texts` are the same as the user wrote them."""
    search, all_but_last = recipe.search, prompts.lengths - 1
    state = model.state_after(Padded(prompts.values, all_but_last), labels)
    rows = [row[1:length] for row, length in zip(prompts.values.tolist(), prompts.lengths.tolist(), strict=True)]

    def whole_text(at: int, tokens: list[int]) -> str:
        """The prompt stays as it was typed, even where the vocabulary lacks its words."""
        added = _decode_lines(tokenizer, rows[at] + tokens)[len(_decode_lines(tokenizer, rows[at])) :]
        return texts[at] + (added.lstrip(" ") if texts[at].endswith(" ") else added)

    def show(log_probs: Tensor, history: Tensor) -> None:
        if echo and not (recipe.stop_at_line_end and END in history[0]):  # a GPU may run past the end
            echo(whole_text(0, history[0].tolist()).rstrip("\ufffd"))  # a character may be half written

    decoding = search.decoding(model.step, state, labels, all_but_last, tokenizer)
    constraints = list(decoding.constraints)
    if recipe.content == "music":
        constraints.append(BannedTokens(torch.tensor([UNKNOWN], device=all_but_last.device)))
    if search.method != "beam":  # a beam's best text is known only at the end
        constraints.append(show)
    decoding = replace(
        decoding,
        start=prompts.values.gather(1, all_but_last[:, None])[:, 0],
        end=END if recipe.stop_at_line_end else PAD,  # which is never written
        constraints=constraints,
    )
    predictions = []
    for at, found in enumerate(search.find(decoding, records)):
        written = [whole_text(at, hypothesis.tokens) for hypothesis in found]
        # Over several lines, reaching the limit is the plan.
        prediction = search.prediction(found, written, warns_of_cut=recipe.stop_at_line_end)
        predictions.append(replace(prediction, multiline=not recipe.stop_at_line_end))
    return predictions


def _decode_lines(tokenizer: Tokenizer, tokens: list[int]) -> str:
    runs = ((is_end, list(run)) for is_end, run in groupby(tokens, lambda token: token == END))
    return "".join("\n" * len(run) if is_end else tokenizer.decode([run])[0] for is_end, run in runs)
