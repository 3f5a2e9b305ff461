"""`seqkit new-task`: an installable package with a small, real task."""

import random
import re
from pathlib import Path
from string import Template

from seqkit.errors import UserError
from seqkit.files import replacing_folder
from seqkit.registry import TASKS, package_of
from seqkit.task import CONTRACT_VERSION

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "recipe.yaml": "recipe.yaml",
    "init.py": "$package/__init__.py",
    "task.py": "$package/task.py",
    "test.py": "tests/test_$package.py",
}
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()


def write_package(name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name) or len(name) > 60:
        raise UserError(f"{name} cannot be a task's name. Use letters, digits, _ and -, and start with a letter.")
    if (folder := Path(name)).exists():
        raise UserError(f"{folder} exists already. Choose another name, or move it away.")
    package = f"seqkit_{name.lower().replace('-', '_')}"
    for other, (entry, *_) in TASKS.entries().items():
        if name == other or package == entry.module.partition(".")[0]:
            raise UserError(f"{package_of(entry)} has the task {other} in {entry.module}. Choose another name.")
    names = {"name": name, "package": package, "distribution": package.replace("_", "-"), "contract": CONTRACT_VERSION}
    names["Class"] = re.sub("[_-]", "", name.title()) + "Task"
    with replacing_folder(folder) as draft:
        for template, target in _FILES.items():
            path = draft / Template(target).substitute(names)
            path.parent.mkdir(exist_ok=True)
            text = (Path(__file__).with_name("template") / f"{template}.txt").read_text("utf-8")
            path.write_text(Template(text).substitute(names), "utf-8")
        (draft / "data").mkdir()
        numbers = random.Random(0).sample(range(1000), 1000)
        for split, some in (("train", numbers[100:]), ("test", numbers[:100])):
            (draft / "data" / f"{split}.tsv").write_text("text\tvalue\n" + "".join(f"{_spell(n)}\t{n}\n" for n in some))
    return folder


def _spell(number: int) -> str:
    if number < 20:
        return _SMALL[number]
    if number < 100:
        return _TENS[number // 10 - 2] + (f" {_SMALL[number % 10]}" if number % 10 else "")
    return f"{_SMALL[number // 100]} hundred" + (f" and {_spell(number % 100)}" if number % 100 else "")
