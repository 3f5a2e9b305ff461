"""Reading and writing YAML 1.2, in which `no` is a word and `1e-3` a number."""

import io
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node

from seqkit.errors import UserError

MAX_CHARACTERS, MAX_DEPTH, MAX_ALIASES = 100_000, 16, 8


def parse_yaml(text: str, origin: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{origin} is longer than {MAX_CHARACTERS:,} characters, the limit for a recipe.")
    try:
        _refuse_explosive(text, origin)
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: not valid YAML: {error.problem}.") from None
    except (YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{origin}: not valid YAML: {error}") from None


def _refuse_explosive(text: str, origin: str) -> None:
    """Deep nesting, or aliases of aliases, would let a short text take unbounded time."""
    open_anchors: list[str | None] = []
    aliases = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            open_anchors.append(event.anchor)
        elif isinstance(event, CollectionEndEvent):
            open_anchors.pop()
        is_alias = isinstance(event, AliasEvent)
        aliases += is_alias
        if len(open_anchors) > MAX_DEPTH or aliases > MAX_ALIASES or (is_alias and event.anchor in open_anchors):
            raise UserError(f"{origin} is past the limit of {MAX_DEPTH} levels of nesting and {MAX_ALIASES} aliases.")


def key_lines(text: str) -> dict[str, int]:
    """The line of each dotted key."""

    def walk(node: Node | None, prefix: str) -> Iterator[tuple[str, int]]:
        for key, value in node.value if isinstance(node, MappingNode) else ():
            yield f"{prefix}{key.value}", key.start_mark.line + 1
            yield from walk(value, f"{prefix}{key.value}.")

    return dict(walk(YAML(typ="safe", pure=True).compose(text), ""))


def to_yaml(values: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.dump(values, text)
    return text.getvalue()
