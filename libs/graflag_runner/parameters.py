"""A run's parameters: `_NAME` environment variables, typed by the code that receives them."""

from __future__ import annotations

import inspect
import math
import os
import re
import types
import typing
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, MutableMapping, NamedTuple, Optional

from .logging_utils import warning

Converter = Callable[[str, str, Optional[type]], Any]

HANDED_FILE = ".handed"
_BOOLEANS = {**dict.fromkeys(("true", "1", "yes", "on"), True), **dict.fromkeys(("false", "0", "no", "off"), False)}
_NAMED_TYPES = {"bool": bool, "int": int, "float": float, "str": str, "None": type(None)}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number"}


class _Declared(NamedTuple):
    kind: type | None = None
    optional: bool = False  # None is a stated alternative
    implied: bool = False  # known only from a default value


def record_handed(names: Iterable[str]) -> None:
    """Note in the experiment which `_NAME`s reached the method, so that `verify` can tell which did not."""
    exp, lines = os.environ.get("EXP"), "".join(f"{name[1:].upper()}\n" for name in names)
    if exp and lines:
        Path(exp).mkdir(parents=True, exist_ok=True)
        with open(Path(exp, HANDED_FILE), "a", encoding="utf-8") as file:
            file.write(lines)


def _environment() -> dict[str, str]:
    listed = os.environ.get("GRAFLAG_PARAMS")
    names = os.environ if listed is None else (name.strip() for name in listed.split(","))
    return {name: os.environ[name] for name in names if name.startswith("_") and name != "_" and name in os.environ}


def injected_params() -> dict[str, str]:
    """Every parameter as `{"_NAME": text}`."""
    found = _environment()
    record_handed(found)
    return found


def params(signature: Any = None, convert: Converter | None = None) -> dict[str, Any]:
    """The parameters that are set, as keyword arguments for `signature` (a class, callable or `inspect.Signature`)."""
    if signature is not None and not isinstance(signature, inspect.Signature):
        signature = inspect.signature(signature)
    named = {
        name: _from_parameter(parameter)
        for name, parameter in (signature.parameters.items() if signature else ())
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and name != "self"
    }
    named = named or {name[1:].lower(): _Declared() for name in _environment()}
    return _hand_over(named, named.__getitem__, convert, ignore=())


def apply_params(target: Any, ignore: Iterable[str] = (), convert: Converter | None = None) -> dict[str, Any]:
    """Overwrite the attributes (or keys) that `target` already has, and return what was set."""
    if isinstance(target, MutableMapping):
        applied = _hand_over(target, lambda name: _from_value(target[name]), convert, ignore)
        target.update(applied)
        return applied
    served = [name[1:].lower() for name in _environment() if hasattr(target, name[1:].lower())]  # by __getattr__
    applied = _hand_over([*dir(target), *served], lambda name: _from_value(getattr(target, name)), convert, ignore)
    for name, value in applied.items():
        setattr(target, name, value)
    return applied


def coerce(env_name: str, raw: str, declared: type | None = None) -> Any:
    """The default conversion, for a `convert` hook to fall back on."""
    return _coerce(env_name, raw, _Declared(declared))


def _hand_over(
    names: Iterable[Any] | Mapping[Any, Any],
    describe: Callable[[str], _Declared],
    convert: Converter | None,
    ignore: Iterable[str],
) -> dict[str, Any]:
    # Of names that differ only in case, the lower-case one sorts last and wins.
    spelling = {name.lower(): name for name in sorted(name for name in names if isinstance(name, str))}
    quiet = {"gpu", *(name.lower() for name in ignore)}  # _GPU has `device()` to read it
    values, handed = {}, []
    for env_name, raw in _environment().items():
        name = spelling.get(env_name[1:].lower())
        if name is not None:
            declared = describe(name)
            values[name] = convert(env_name, raw, declared.kind) if convert else _coerce(env_name, raw, declared)
            handed.append(env_name)
        elif env_name[1:].lower() not in quiet:
            warning("[WARN] %s is ignored here: the receiver has no setting named %r", env_name, env_name[1:].lower())
    record_handed(handed)
    return values


def _from_value(value: Any) -> _Declared:
    if value is None:
        return _Declared()
    return _Declared(
        next((kind for kind in (bool, int, float, str) if isinstance(value, kind)), type(value)), implied=True
    )


def _from_parameter(parameter: inspect.Parameter) -> _Declared:
    default = None if parameter.default is parameter.empty else parameter.default
    members = set() if parameter.annotation is parameter.empty else _members(parameter.annotation)
    kinds = members - {type(None)}
    if not kinds or kinds == {None}:
        return _from_value(default)
    kind = float if kinds == {int, float} else next(iter(kinds)) if len(kinds) == 1 else None
    return _Declared(kind, optional=kinds != members or parameter.default is None)


def _members(annotation: Any) -> set[type | None]:
    """The alternatives of an annotation; None stands for one that is not a plain class."""
    if isinstance(annotation, str):
        # Read as text, since `float | None` cannot be evaluated before Python 3.10.
        text = re.sub(r"\b(?:typing\.|t\.)|[\s'\"]", "", annotation)
        text = re.sub(r"^Optional\[(.*)\]$", r"\1|None", text)
        text = re.sub(r"\[.*\]", "", re.sub(r"^Union\[(.*)\]$", r"\1", text))
        return {_NAMED_TYPES.get(word) for word in re.split("[|,]", text)}
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, getattr(types, "UnionType", typing.Union)):
        return {member for argument in arguments for member in _members(argument)}
    if origin is typing.Literal:
        return {type(argument) for argument in arguments}
    return {annotation if isinstance(annotation, type) and annotation is not Any else None}


def _coerce(env_name: str, raw: str, declared: _Declared) -> Any:
    word, kind = raw.strip().lower(), declared.kind
    if word == "none" and (kind is not str or declared.optional):
        return None
    if kind is str:
        return raw
    # An int default often stands for a flag, and an untyped value may be one.
    if word in (_BOOLEANS if kind is bool else ("true", "false")) and (
        kind not in (int, float) or (kind is int and declared.implied)
    ):
        return _BOOLEANS[word]
    number = _number(word)
    if kind not in _EXPECTED:
        return raw if number is None or number in (math.inf, -math.inf) else number
    if number is not None and kind is float:
        return float(number)
    if number is not None and kind is int:
        if isinstance(number, int) or (number.is_integer() and not (declared.implied and "." in word)):
            return int(number)
        if declared.implied:
            return number
    expected = _EXPECTED[float if kind is int and declared.implied else kind]
    raise ValueError(f"{env_name}={raw!r} is not {expected}: correct it in the plan, --params or the method's .env")


def _number(word: str) -> int | float | None:
    with suppress(ValueError):
        return int(word)
    with suppress(ValueError):
        return None if math.isnan(float(word)) else float(word)
    return None
