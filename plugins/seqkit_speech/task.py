import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, Literal

import jiwer
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from seqkit.data import Batch, CorpusSize, Example, Fields, Media, Record, Store, file_features, learn_tokenizer, text
from seqkit.errors import Unusable, UserError
from seqkit.graphs import Graph, ragged
from seqkit.nn import Padded
from seqkit.parallel import chunked
from seqkit.sections import load_language_model
from seqkit.task import Loss, Prediction, Scores, Task
from seqkit.views import Explanation, Posteriors
from seqkit_speech.audio import (
    FRAMES_A_SECOND,
    audio_file,
    band_centres,
    log_mel,
    pieces,
    read_samples,
    seconds_and_rate,
)
from seqkit_speech.augment import augment_frames
from seqkit_speech.fusion import WORD
from seqkit_speech.model import BLANK, Listener, subsampled
from seqkit_speech.sample import sample_clips
from seqkit_speech.settings import SpeechRecipe
from seqkit_speech.transcripts import Transcriber, Transcript

_SURVEYED_CLIPS = 1000
_SHORTEST_PIECE_FRAMES, _PIECES_AT_A_TIME = 400, 16


def spaced(value: Any) -> str:
    return " ".join(text(value).split())


class SpeechCTC(Task[SpeechRecipe]):
    """Speech to text, with a recurrent encoder and the CTC loss."""

    recipe_class = SpeechRecipe
    fields: Fields = {"audio": audio_file, "text": spaced, "speaker": text}
    inputs = ("audio",)
    optional_fields = ("speaker",)
    usual_max_length = 3500
    sample_held_out = 60
    steps_per_token = 4

    def sample(self, count: int) -> list[dict[str, Any]]:
        return [{"audio": clip, "text": words} for clip, words in sample_clips(count)]

    def group(self, record: Record) -> str:
        if (pattern := self.recipe.speaker_pattern) is None:
            return str(record.values.get("speaker", record["audio"]))
        if not (match := re.search(pattern, record["audio"])):
            raise UserError(f"{record.where}: speaker_pattern finds no speaker in {record['audio']}.")
        return match[match.lastindex or 0]

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        clips = []
        for record in islice(train, 0, None, 1 + sum(1 for _ in train) // _SURVEYED_CLIPS):
            with suppress(Unusable):  # it is named when it is encoded
                clips.append(seconds_and_rate(Media.of(record, "audio")))
        seconds, rates = zip(*clips or [(0.0, 0)], strict=True)
        return {
            "tokenizer": learn_tokenizer((record["text"] for record in train), self.recipe.tokenizer),
            "words": sorted({word for record in train for word in WORD.findall(record["text"])}),
            "longest_frames": int(max(seconds) * FRAMES_A_SECOND),
            "lowest_rate": min(*rates, self.recipe.audio.sample_rate),
        }

    @property
    def piece_frames(self) -> int:
        """A long recording is heard in pieces about as long as the clips that the model knows."""
        return max(_SHORTEST_PIECE_FRAMES, min(int(self.assets["longest_frames"]), self.max_length))

    def encode(self, records: Sequence[Record]) -> list[Example]:
        """A recording too long to hear at once gets no frames here: `predict` reads it piece by piece."""
        audio, limit = self.recipe.audio, min(self.max_length, self.recipe.max_input_length)

        def frames(file: Media) -> NDArray[Any]:
            if seconds_and_rate(file)[0] * FRAMES_A_SECOND + 1 >= limit:
                return np.zeros((0, audio.mels), np.float16)
            return log_mel(read_samples(file, audio.sample_rate), audio)

        store = Store(self.recipe.feature_cache, f"log_mel_{audio.sample_rate}_{audio.mels}_{limit}")
        clips = file_features(store, [Media.of(record, "audio") for record in records], frames)
        if "text" not in records[0].values:
            return [{"audio": clip if len(clip) <= 2 * self.piece_frames else clip[:0]} for clip in clips]
        rows = self.assets["tokenizer"].encode([record["text"] for record in records])
        return [{"audio": clip, "text": row if len(clip) else []} for clip, row in zip(clips, rows, strict=True)]

    def _fewest_frames(self, tokens: Any) -> int:
        """Each token takes a step, and a repeated one a blank step too."""
        steps = len(tokens) + sum(first == second for first, second in pairwise(tokens))
        return int((steps - 1) * self.recipe.model.subsampling + 1)

    def objection(self, example: Mapping[str, Any]) -> str | None:
        if not (frames := len(example["audio"])):
            return "the clip is longer than data.max_length or max_input_length, in frames of 10 ms."
        if frames < (fewest := self._fewest_frames(example["text"])):
            return f"the clip has {frames} frames, but its transcript needs {fewest}. Lower model.subsampling."
        return None

    def augment(self, example: Mapping[str, Any], rng: np.random.Generator) -> Example:
        fewest = self._fewest_frames(example["text"].tolist())
        return {**example, "audio": augment_frames(example["audio"], self._centres, fewest, self.recipe.augment, rng)}

    @cached_property
    def _centres(self) -> NDArray[Any]:
        return band_centres(self.recipe.audio)

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        hours = corpus.tokens / FRAMES_A_SECOND / 3600
        return {
            "data.batch_tokens": int(np.clip(4096 * hours**0.4, 2048, 65_536)),
            "trainer.max_epochs": int(np.clip(60 / hours**0.3, 15, 100)),
            "model.hidden_size": 256 if hours < 10 else 512,
            "optimizer.lr": 0.002,
            "optimizer.weight_decay": 0.1,
            "optimizer.average": 0.998,
        }

    def build_model(self) -> Listener:
        return Listener(self.recipe.model, self.recipe.audio.mels, len(self.assets["tokenizer"]))

    def loss(self, model: Listener, batch: Batch) -> Loss:
        return self.finish_loss(batch, *self.forward(model, batch))

    def forward(self, model: Listener, batch: Batch) -> tuple[Tensor, ...]:
        return (model(batch["audio"]).values,)

    def finish_loss(self, batch: Batch, *outputs: Tensor) -> Loss:
        """`F.ctc_loss` reads the lengths on the host. A held-out clip too short for its text adds nothing."""
        steps, (tokens, lengths) = subsampled(batch["audio"].lengths, self.recipe.model.subsampling), batch["text"]
        each = F.ctc_loss(outputs[0].transpose(0, 1), tokens, steps.clamp(min=1), lengths, BLANK, "none", True)
        return Loss(each.where(steps > 0, 0).sum(), lengths.sum())

    def predict(self, model: Listener, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        transcriber = Transcriber(
            self.recipe, self.assets["tokenizer"], self.assets["words"], load_language_model(self.recipe.search.lm)
        )
        log_probs, steps = (part.cpu() for part in model(batch["audio"]))
        predictions = []
        for record, row, count in zip(records, log_probs, steps.tolist(), strict=True):
            file = Media.of(record, "audio")
            parts = [transcriber(row[:count])] if count else self._in_pieces(model, file, transcriber)
            words = [word for part in parts for word in part.words]
            details = {"file": record["audio"], "score": sum(part.score for part in parts), "words": words}
            predictions.append(Prediction(" ".join(part.text for part in parts if part.text), details))
            if (rate := seconds_and_rate(file)[1]) < (lowest := self.assets["lowest_rate"]):
                predictions[
                    -1
                ].warning = f"at {rate} Hz it lacks sounds that the model, trained at {lowest} Hz, listens for"
        return predictions

    def _in_pieces(self, model: Listener, file: Media, transcriber: Transcriber) -> list[Transcript]:
        audio, device, parts = self.recipe.audio, model.output.weight.device, []
        for some in chunked(pieces(file, audio.sample_rate, self.piece_frames), _PIECES_AT_A_TIME):
            clips = [torch.from_numpy(log_mel(samples, audio)).float() for _, samples in some]
            lengths = torch.tensor([len(clip) for clip in clips], device=device)
            log_probs, steps = model(Padded(pad_sequence(clips, batch_first=True).to(device), lengths))
            for (start, _), row, count in zip(some, log_probs.cpu(), steps.tolist(), strict=True):
                parts.append(transcriber(row[:count], start))
        return parts

    def explain(self, model: Listener, batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        audio, tokenizer = batch["audio"], self.assets["tokenizer"]
        if not audio.lengths:
            raise UserError(f"{record.where}: a recording that is heard in pieces is too long to plot.")
        probabilities, step = model(audio).values[0].exp(), self.recipe.model.subsampling / FRAMES_A_SECOND
        tokens = tokenizer.decode([[token] for token in range(len(tokenizer))])
        view = Posteriors(audio.values[0], 1 / FRAMES_A_SECOND, probabilities, step, tokens, BLANK, prediction.text)
        heard = ["" if token == BLANK else tokens[token] for token in probabilities.argmax(1).tolist()]
        return Explanation(heard, {"ctc": view})

    def export_graphs(self, model: Listener, rows: int, steps: int) -> dict[str, Graph]:
        audio = ragged(torch.randn(rows, steps * self.recipe.model.subsampling + 1, self.recipe.audio.mels))
        return {"model": Graph(lambda audio: {"log_probs": model(audio)}, {"audio": audio})}

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        return {"wer": "min", "cer": "min"}

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        texts = [record["text"] for record in records], [prediction.text for prediction in predictions]
        return {"wer": jiwer.wer(*texts), "cer": jiwer.cer(*texts)}
