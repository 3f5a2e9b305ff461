"""Typed settings: how they are declared, layered on each other, and explained when wrong."""

import copy
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_serializer, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, PydanticCustomError, core_schema

from seqkit.errors import UserError, did_you_mean
from seqkit.registry import Registry

__all__ = ["Only", "Settings", "refusal"]

Values = dict[str, Any]  # settings as YAML gives them, in nested dictionaries
S = TypeVar("S", bound="Settings")


class Only:
    """Marks a setting that applies only while another in its section has one of these values, or any.

    As in `beam_size: Annotated[int, Only("method", "beam")] = 5`.
    """

    def __init__(self, switch: str, *values: object) -> None:
        self.switch, self.values = switch, values

    def allows(self, value: object) -> bool:
        return value in self.values if self.values else value is not None

    def __str__(self) -> str:
        return f"{self.switch} is {' or '.join(show(value) for value in self.values) or 'set'}"


@dataclass(frozen=True)
class Registered:
    """Marks a setting that holds the name of something installed, as in `Annotated[str, Registered(CELLS)]`."""

    registry: Registry

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[[Any], Any]) -> Any:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Callable[[Any], Any]) -> Any:
        return {"enum": [*self.registry.entries(), *([None] if "anyOf" in handler(schema) else [])]}

    def _check(self, name: str | None) -> str | None:
        if name is not None and name not in (known := self.registry.entries()):
            raise ValueError(f"no such {self.registry.noun} is installed. {did_you_mean(name, known)}")
        return name


class Settings(BaseModel):
    """A section of a recipe. Each field has a type, a default, and a docstring that users see."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        defer_build=True,  # a command needs few of the sections that it imports
    )

    @model_validator(mode="before")
    @classmethod
    def _on_top_of_default_sections(cls, values: Any) -> Any:
        """With `model: Section = Section(size=8)`, setting another of its values leaves the size at 8."""
        for name, field in cls.model_fields.items() if isinstance(values, dict) else ():
            if isinstance(field.default, Settings) and isinstance(values.get(name), dict):
                values = values | {name: layer(type(field.default), field.default.given(), values[name])}
        return values

    @model_validator(mode="after")
    def _refuse_inapplicable(self: S) -> S:
        for name in sorted(self.model_fields_set):
            if unmet := self._unmet_condition(name):
                actual = show(getattr(self, unmet.switch))
                raise refusal(name, f"applies only when {unmet}, but {unmet.switch} is {actual}")
        return self

    @model_serializer(mode="wrap")
    def _omit_inapplicable(self, dump: Callable[[Any], Values]) -> Values:
        return {name: value for name, value in dump(self).items() if not self._unmet_condition(name)}

    def _unmet_condition(self, name: str) -> Only | None:
        for only in conditions(type(self).model_fields.get(name)):
            if unmet := self._unmet_condition(only.switch):
                return unmet
            if not only.allows(getattr(self, only.switch)):
                return only
        return None

    def given(self) -> Values:
        """The settings that were set, without those left at their defaults."""
        return self.model_dump(mode="json", exclude_unset=True)

    def with_defaults(self: S, defaults: Mapping[str, Any]) -> S:
        """A copy in which these dotted settings stand wherever none, or null, was given."""
        given, flat = self.given(), flatten(self.given())
        for_null = {name: value for name, value in defaults.items() if name in flat and flat[name] is None}
        return validate(type(self), layer(None, layer(type(self), nest(defaults), given), nest(for_null)))


def refusal(name: str, problem: str) -> PydanticCustomError:
    """An error for a validator to raise about one setting of its section."""
    return PydanticCustomError("refusal", "{problem}", {"name": name, "problem": problem})


def conditions(field: FieldInfo | None) -> list[Only]:
    return [mark for mark in field.metadata if isinstance(mark, Only)] if field else []


def choices(annotation: Any) -> list[str]:
    """The words that a setting of this type can hold."""
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def field_choices(field: FieldInfo) -> list[str]:
    installed = (name for mark in field.metadata if isinstance(mark, Registered) for name in mark.registry.entries())
    return [*choices(field.annotation), *installed]


def section_class(cls: type[Settings] | None, name: str) -> type[Settings] | None:
    """The class of the section `name` in `cls`, if it is one."""
    field = cls.model_fields.get(name) if cls else None
    options = (
        (field.annotation, *get_args(field.annotation)) if field and get_origin(field.annotation) is not list else ()
    )
    return next((option for option in options if isinstance(option, type) and issubclass(option, Settings)), None)


def describe(cls: type[Settings], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting, by its dotted name, with the default that it has in this place."""
    for name, field in cls.model_fields.items():
        if not (section := section_class(cls, name)):
            yield prefix + name, field
            continue
        chosen = flatten(field.default.given()) if isinstance(field.default, Settings) else {}
        for inner, declared in describe(section):
            if inner in chosen:
                declared = copy.copy(declared)
                declared.default = chosen[inner]
            yield f"{prefix}{name}.{inner}", declared


def show(value: object) -> str:
    """A value as YAML spells it."""
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def nest(dotted: Mapping[str, Any]) -> Values:
    """{"a.b": 1} -> {"a": {"b": 1}}."""
    nested: Values = {}
    for key, value in dotted.items():
        for name in reversed(key.split(".")):
            value = {name: value}
        nested = layer(None, nested, value)
    return nested


def flatten(values: Mapping[str, Any], prefix: str = "") -> Values:
    """{"a": {"b": 1}} -> {"a.b": 1}."""
    flat: Values = {}
    for name, value in values.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def is_under(name: str, sections: Iterable[str]) -> bool:
    """Whether a dotted name is one of these, or lies inside one."""
    return any(f"{name}.".startswith(f"{section}.") for section in sections)


def layer(cls: type[Settings] | None, below: Mapping[str, Any], above: Mapping[str, Any]) -> Values:
    """`above` on top of `below`, less the settings of `below` that `above` makes inapplicable."""

    def switched_off(name: str) -> bool:
        return any(
            (only.switch in above and not only.allows(above[only.switch])) or switched_off(only.switch)
            for only in conditions(cls.model_fields.get(name) if cls else None)
        )

    merged = {name: value for name, value in below.items() if not switched_off(name)}
    for name, value in above.items():
        if isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
            value = layer(section_class(cls, name), merged[name], value)
        merged[name] = value
    return merged


def validate(cls: type[S], values: Mapping[str, Any], locate: Callable[[str], str] = lambda name: "") -> S:
    """The settings, or a UserError with a line for each mistake. `locate` says where a name was set."""
    try:
        return cls.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for details in error.errors():
            name, problem = _explain(cls, details)
            problems.setdefault(name, problem)
        raise UserError("\n".join(f"{locate(name)}{name} {problem}" for name, problem in problems.items())) from None


def _explain(root: type[Settings], details: ErrorDetails) -> tuple[str, str]:
    """A setting's dotted name, and what is wrong with it."""
    section, path = root, []
    for part in map(str, details["loc"]):  # past a setting's name come pydantic's own labels
        path.append(part)
        if not (inner := section_class(section, part)):
            break
        section = inner
    name, value, context = ".".join(path), details["input"], details.get("ctx", {})
    entry, *inside = details["loc"][len(path) :] or [None]
    if isinstance(entry, int) and inside:  # within a list of sections
        return name, f"has a bad {inside[0]} in entry {entry + 1}: {details['msg']}."
    match details["type"]:
        case "refusal":
            return ".".join([*path, context["name"]]), f"{context['problem']}."
        case "extra_forbidden":
            return name, f"is not a setting. {_nearest_setting(root, section, path)}"
        case "missing":
            return name, "is needed."
        case "model_type":
            return name, f"is a section, not {show(value)}. It holds {', '.join(section.model_fields)}."
        case "literal_error":
            options = choices(section.model_fields[path[-1]].annotation)
            return name, f"cannot be {show(value)}. {did_you_mean(show(value), options)}"
    reason = details["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return name, f"cannot be {show(value)}: {reason.rstrip('.')}{'' if reason.endswith('?') else '.'}"


def _nearest_setting(root: type[Settings], section: type[Settings], path: list[str]) -> str:
    """Prefer the same word in another section to a like word in this one."""
    *parents, word = path
    here = {name: ".".join([*parents, name]) for name in section.model_fields}
    anywhere = {name.rpartition(".")[2]: name for name, _ in reversed(list(describe(root)))} | here
    for names, cutoff in ((anywhere, 1.0), (here, 0.7), (anywhere, 0.75), (here, 0.5)):
        if nearest := difflib.get_close_matches(word.lower(), names, cutoff=cutoff):
            swapped = (name for name in nearest if sorted(name) == sorted(word.lower()))  # modle is model, not mode
            return f"Did you mean {names[next(swapped, nearest[0])]}?"
    return f"Those in its section are {', '.join(here)}."
