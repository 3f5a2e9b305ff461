"""A frozen Hugging Face model that turns text or pictures into features."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from seqkit.data.batching import plan_batches
from seqkit.data.feature_cache import Computed, Store, cached_features
from seqkit.data.images import open_image
from seqkit.data.media import Media
from seqkit.errors import UserError
from seqkit.extras import import_extra
from seqkit.parallel import in_threads
from seqkit.settings import Settings

Text = str | list[str]  # running text gets a vector for each piece, and a list of words one for each word

_BATCH_PIECES, _BATCH_IMAGES, _MOST_POSITIONS = 2048, 16, 512


class FeatureSettings(Settings):
    model: str | Path
    """A Hugging Face model's name or folder. Its frozen features take the place of embeddings."""
    layers: Annotated[list[int], Field(min_length=1)] = [-4, -3, -2, -1]
    """The layers of a text model whose outputs are averaged; 0 is its embeddings and -1 its last."""


@dataclass(frozen=True)
class Extraction:
    """How features are computed, and where they are kept."""

    layers: Sequence[int]
    device: torch.device
    bfloat16: bool
    cache: Path | None


class Backbone:
    suffix = ".backbone"

    def __init__(self, model: Any, preprocessor: Any) -> None:
        self.model, self.preprocessor = model.eval().requires_grad_(False), preprocessor
        self.reads_images = model.main_input_name == "pixel_values"

    @classmethod
    def load(cls, source: str | Path) -> Self:
        """From the hub or a folder. It runs neither pickles nor code that comes with the model."""
        library = import_extra("transformers", "transformers", "Frozen features")
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
        safely = {"trust_remote_code": False, "local_files_only": isinstance(source, Path)}
        try:
            with torch.random.fork_rng([]):
                torch.manual_seed(0)  # a head that the file lacks is drawn at random, and would change the digest
                model = library.AutoModel.from_pretrained(source, use_safetensors=True, dtype=torch.float32, **safely)
            if model.main_input_name == "pixel_values":
                return cls(model, library.AutoImageProcessor.from_pretrained(source, **safely))
            preprocessor = library.AutoTokenizer.from_pretrained(source, add_prefix_space=True, **safely)
            return cls(model.get_encoder() if model.config.is_encoder_decoder else model, preprocessor)
        except Exception as error:  # the hub's clients raise many kinds
            raise UserError(f"Cannot load the frozen model {source}: {error}") from error

    def save(self, path: Path) -> None:
        self.model.save_pretrained(path)
        self.preprocessor.save_pretrained(path)

    def text_features(self, texts: Sequence[Text], how: Extraction) -> list[NDArray[Any]]:
        """[time, size] for each text. One that is too long for the model is read in windows."""
        contents = (repr(text).encode() for text in texts)
        return cached_features(self._store(how, *how.layers), contents, lambda some: self._read_texts(texts, some, how))

    def step_names(self, text: Text) -> list[str]:
        """What each vector of `text_features` stands for."""
        if not isinstance(text, str):
            return text
        return [self.preprocessor.decode([piece]) for row in self._windows([text])["input_ids"] for piece in row]

    def image_features(self, files: Sequence[Media], how: Extraction, side: int = 1) -> list[NDArray[Any]]:
        """[side × side, size] for each picture: the model's last feature map, averaged down to a grid."""
        contents = (file.digest() for file in files)
        return cached_features(
            self._store(how, f"grid{side}"), contents, lambda some: self._read_images(files, some, how, side)
        )

    def image_feature_size(self) -> int:
        config = self.model.config
        return int(getattr(config, "hidden_size", None) or config.hidden_sizes[-1])

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256()
        for _, weight in sorted(self.model.state_dict().items()):
            digest.update(weight.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:24]

    def _store(self, how: Extraction, *kind: object) -> Store:
        precision = "bfloat16" if how.bfloat16 else "float32"
        return Store(how.cache, "_".join(map(str, [self._digest if how.cache else id(self), *kind, precision])))

    def _run(self, how: Extraction, pick: Callable[[Any], torch.Tensor], **inputs: Any) -> NDArray[np.float32]:
        with torch.no_grad(), torch.autocast(how.device.type, torch.bfloat16, how.bfloat16):
            tensors = {name: torch.as_tensor(value, device=how.device) for name, value in inputs.items()}
            return pick(self.model.to(how.device)(**tensors, output_hidden_states=True)).float().cpu().numpy()

    def _windows(self, texts: Sequence[Text]) -> Any:
        positions = getattr(self.model.config, "max_position_embeddings", _MOST_POSITIONS)
        return self.preprocessor(
            texts,
            is_split_into_words=not isinstance(texts[0], str),
            truncation=True,
            return_overflowing_tokens=True,
            max_length=min(self.preprocessor.model_max_length, positions, _MOST_POSITIONS),
        )

    def _read_texts(self, texts: Sequence[Text], some: Sequence[int], how: Extraction) -> Computed:
        depth = self.model.config.num_hidden_layers
        if any(not -depth - 1 <= layer <= depth for layer in how.layers):
            raise UserError(f"features.layers cannot be {list(how.layers)}: the model's layers are 0 to {depth}.")
        is_split = not isinstance(texts[0], str)
        windows = self._windows([texts[at] for at in some])
        ids, owners = windows["input_ids"], np.array(windows["overflow_to_sample_mapping"])
        waiting: dict[int, dict[int, NDArray[np.float32]]] = {}
        counts = np.bincount(owners)

        def mean_of_layers(output: Any) -> torch.Tensor:
            return torch.stack([output.hidden_states[layer] for layer in how.layers]).float().mean(0)

        for rows in plan_batches(np.array([max(1, len(row)) for row in ids]), _BATCH_PIECES):
            lengths = np.array([len(ids[row]) for row in rows])
            mask = np.arange(max(1, lengths.max())) < lengths[:, None]
            padded = np.full(mask.shape, self.preprocessor.pad_token_id or 0)
            padded[mask] = np.concatenate([ids[row] for row in rows])
            outputs = self._run(how, mean_of_layers, input_ids=padded, attention_mask=mask.astype(np.int64))
            for row, length, vectors in zip(rows.tolist(), lengths, outputs, strict=True):
                owner = int(owners[row])
                waiting.setdefault(owner, {})[row] = vectors[:length]
                if len(waiting[owner]) == counts[owner]:
                    parts = sorted(waiting.pop(owner).items())
                    pieces = np.concatenate([part for _, part in parts])
                    if is_split:
                        word_ids = [word for part_row, _ in parts for word in windows.word_ids(part_row)]
                        pieces = _mean_by_word(pieces, word_ids, len(texts[some[owner]]))
                    yield some[owner], pieces.astype(np.float16)

    def _read_images(self, files: Sequence[Media], some: Sequence[int], how: Extraction, side: int) -> Computed:
        def grid(output: Any) -> torch.Tensor:
            last: torch.Tensor = output.last_hidden_state.float()  # [image, size, height, width]
            if last.dim() == 3 and side == 1:
                return last.mean(1, keepdim=True)
            if last.dim() == 3:  # [image, token, size]: any class and register tokens, then a square of patches
                patches = math.isqrt(last.shape[1])
                last = last[:, -(patches**2) :].mT.unflatten(2, (patches, patches))
            return torch.nn.functional.adaptive_avg_pool2d(last, side).flatten(2).mT

        def pixels(at: int) -> Any:
            # Squeezed to a square, a wide picture does not lose its sides to the crop.
            picture = open_image(files[at])
            whole = picture.resize((min(picture.size),) * 2) if side > 1 else picture
            return self.preprocessor(whole, return_tensors="pt")["pixel_values"]

        for start in range(0, len(some), _BATCH_IMAGES):
            batch = some[start : start + _BATCH_IMAGES]
            grids = self._run(how, grid, pixel_values=torch.cat(list(in_threads(pixels, batch))))
            yield from zip(batch, grids.astype(np.float16), strict=True)


def _mean_by_word(pieces: NDArray[np.float32], word_ids: list[int | None], words: int) -> NDArray[np.float32]:
    """A word that the model's tokeniser drops, such as a zero-width space, gets zeros."""
    belongs = np.array([-1 if word is None else word for word in word_ids]) == np.arange(words)[:, None]
    shares: NDArray[np.float32] = (belongs / belongs.sum(1, keepdims=True).clip(min=1)).astype(np.float32)
    return shares @ pieces
