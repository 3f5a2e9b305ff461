"""Model folders on the Hugging Face hub: fetching one, and the card that describes one."""

import re
from pathlib import Path
from typing import Any

from seqkit.console import show_value
from seqkit.errors import UserError
from seqkit.extras import import_extra
from seqkit.files import write_text
from seqkit.task import Scores, Task
from seqkit.yamlio import to_yaml

PREFIX = "hf://"

_MODEL_FILES = ("settings.json", "weights.safetensors", "assets/*", "search.*/*")
_CARD = """\
---
{metadata}---

# A seqkit model for {task}

{summary}

```python
import seqkit

model = seqkit.load("hf://OWNER/NAME"{overrides})  # or this folder
```

`model.predict` takes a list of inputs, each with {inputs}. Every `seqkit` command takes the same address.

## Scores

On held-out parts of the data that it was trained on.

| Metric | Score |
| --- | --- |
{scores}

## Settings

It has {parameters:,} trained parameters.

```yaml
{settings}```

## Training data

Before you publish this model, say here what it was trained on, and under which licence. Its vocabulary and labels
hold words of that data.
"""


def download(address: str) -> Path:
    """hf://owner/name, then optionally @revision. Only a model's own files are fetched, and they are cached."""
    if not (match := re.fullmatch(rf"{PREFIX}([\w.-]+/[\w.-]+)(?:@(\S+))?", address)):
        raise UserError(f"{address} should be hf://owner/name, then optionally @revision.")
    hub = import_extra("huggingface_hub", "huggingface_hub", "Models on the hub")
    patterns = [f"{folder}{name}" for folder in ("", "model/") for name in _MODEL_FILES]
    try:
        return Path(hub.snapshot_download(match[1], revision=match[2], allow_patterns=patterns))
    except Exception as error:  # the hub's client raises many kinds
        raise UserError(f"Cannot fetch {address}: {error}") from error


def write_card(folder: Path, task: Task[Any], parameters: int, scores: Scores) -> None:
    """It holds no example, and no path of the training machine."""
    recipe = task.recipe
    held_out = {name: value for name, value in scores.items() if not name.startswith("train/")}
    metadata = {"library_name": "seqkit", "tags": ["seqkit", "rnn", recipe.task], "metrics": list(task.metrics())}
    card = _CARD.format(
        metadata=to_yaml(metadata),
        task=recipe.task,
        summary=(type(task).__doc__ or "").partition("\n")[0],
        overrides=f', {{"task": "{recipe.task}"}}' if ":" in recipe.task else "",
        inputs=" and ".join(f"`{field}`" for field in task.inputs),
        scores="\n".join(f"| {name} | {show_value(value).replace('|', ', ')} |" for name, value in held_out.items()),
        parameters=parameters,
        settings=to_yaml(recipe.model_dump(mode="json", include={"task", "model", "optimizer"})),
    )
    write_text(folder / "README.md", card)
