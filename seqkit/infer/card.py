"""The model card, as the Hugging Face hub reads it."""

from pathlib import Path
from typing import Any

from seqkit.console import show_value
from seqkit.files import write_text
from seqkit.registry import is_import_path
from seqkit.task import Scores, Task
from seqkit.yamlio import to_yaml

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


def write_card(folder: Path, task: Task[Any], parameters: int, scores: Scores) -> None:
    """It holds no example, and no path of the training machine."""
    recipe = task.recipe
    held_out = {name: value for name, value in scores.items() if not name.startswith("train/")}
    metadata = {"library_name": "seqkit", "tags": ["seqkit", "rnn", recipe.task], "metrics": list(task.metrics())}
    card = _CARD.format(
        metadata=to_yaml(metadata),
        task=recipe.task,
        summary=(type(task).__doc__ or "").partition("\n")[0],
        overrides=f', {{"task": "{recipe.task}"}}' if is_import_path(recipe.task) else "",
        inputs=" and ".join(f"`{field}`" for field in task.inputs),
        scores="\n".join(f"| {name} | {show_value(value).replace('|', ', ')} |" for name, value in held_out.items()),
        parameters=parameters,
        settings=to_yaml(recipe.model_dump(mode="json", include={"task", "model", "optimizer"})),
    )
    write_text(folder / "README.md", card)
