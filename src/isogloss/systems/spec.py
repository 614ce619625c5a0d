"""From `name:key=value,key=value` to systems and their front ends."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isogloss.core.errors import OptionError, unknown
from isogloss.core.options import Options
from isogloss.frontends import FRONT_ENDS
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.but import ButOptions
from isogloss.frontends.but.folder import is_folder
from isogloss.frontends.encoder import hub
from isogloss.systems import BUNDLES, SYSTEMS
from isogloss.systems.base import System, SystemOptions
from isogloss.systems.tokens import UNITS

DEFAULT_FRAMES, DEFAULT_UNIT_FRAMES = "mfcc", "encoder"
# There are far more kinds of unit than of phone, and soft counts hold many paths' n-grams.
_UNIT_ORDER, _SOFT_ORDER, _PHONE_ORDER = 2, 3, 4


@dataclass(frozen=True)
class Spec:
    """One system on one front end, with every option settled but perhaps the swept one."""

    name: str
    options: SystemOptions
    frames: str
    frame_options: Options

    @classmethod
    def parse(cls, name: str, values: Mapping[str, Any]) -> "Spec":
        if name not in SYSTEMS:
            raise OptionError(unknown("system", name, [*BUNDLES, *SYSTEMS]))
        frames, valid = _front_end_name(name, values), _keys(name, values)
        for key in values:
            if key not in valid:
                where = f"{name} on {frames} {FRONT_ENDS[frames].gives}"
                raise OptionError(f"{where}: {unknown('option', key, valid)}")
        if SYSTEMS[name].reads == "tokens":
            values = _token_defaults(name, frames, values)
        own, front = SYSTEMS[name].options_type, FRONT_ENDS[frames].options_type
        options = own.parse({k: v for k, v in values.items() if k in own.describe()})
        if frames == "given" and options.augment:
            raise OptionError("augment needs audio, and these tokens come with the corpus.")
        return cls(
            name,
            options,
            frames,
            front.parse({k: v for k, v in values.items() if k in front.describe()}),
        )

    @classmethod
    def of(cls, system: System, front_end: FrontEnd) -> "Spec":
        return cls(system.name, system.options, front_end.name, front_end.options)

    def values(self) -> dict[str, Any]:
        """What `parse` needs to make this again."""
        return {"frames": self.frames, **self.options.values(), **self.frame_options.values()}

    @property
    def source(self) -> str:
        """What the system reads, for people."""
        values = self.values()
        if FRONT_ENDS[self.frames].gives == "tokens":
            name = Path(values["tokens"]).name if self.frames == "but" else values["tokens"]
            return f"the characters of {name}" if values.get("chars") else str(name)
        frames = values.get("model", self.frames) + " (lower layer)" * (
            values.get("measure") == "lower"
        )
        return f"units of {frames}" if "tokens" in values else str(frames)

    def system(self) -> System:
        return SYSTEMS[self.name](self.options)

    def front_end(self, weights: str | None = None, commit: str | None = None) -> FrontEnd:
        return FRONT_ENDS[self.frames](self.frame_options, weights, commit)

    @property
    def candidates(self) -> tuple[float, ...]:
        """The values of the swept option to choose among."""
        system = SYSTEMS[self.name]
        fixed = getattr(self.options, system.swept) if system.swept else None
        return system.grid if fixed is None else (fixed,)

    def with_swept(self, value: float | None) -> "Spec":
        swept = SYSTEMS[self.name].swept
        return replace(self, options=replace(self.options, **{swept: value})) if swept else self  # type: ignore[arg-type]


@dataclass(frozen=True)
class Choice:
    """What one `--system` asks for."""

    name: str
    values: Mapping[str, Any]  # as the user gave them
    parts: tuple[Spec, ...]
    label: str = ""  # a recipe's own name for it

    @property
    def title(self) -> str:
        settings = ",".join(f"{key}={spelt(value)}" for key, value in self.values.items())
        return f"{self.name}:{settings}" if settings else self.name

    def without(self, *keys: str) -> "Choice":
        """For its title only."""
        return replace(self, values={k: v for k, v in self.values.items() if k not in keys})


def make_choice(name: str, values: Mapping[str, Any]) -> Choice:
    if name not in BUNDLES:
        return Choice(name, values, (Spec.parse(name, values),))
    parts = [split_spec(text) for text in BUNDLES[name]]
    keys = [[k for k in _keys(*part) if k != "frames"] for part in parts]
    valid = dict.fromkeys(key for own in keys for key in own)
    for key in values:
        if key not in valid:
            raise OptionError(f"{name}: {unknown('option', key, valid)}")
    specs = (
        Spec.parse(part, preset | {k: v for k, v in values.items() if k in own})
        for (part, preset), own in zip(parts, keys, strict=True)
    )
    return Choice(name, values, tuple(specs))


def split_spec(text: str) -> tuple[str, dict[str, Any]]:
    name, _, rest = text.partition(":")
    values: dict[str, Any] = {}
    # A comma ends a value only before another key, so that a folder's name may hold one.
    for setting in filter(None, re.split(r",(?=\s*[\w-]+\s*(?:=|,|$))|,$", rest.strip())):
        key, equals, value = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not equals or not value:
            raise OptionError(f"In {text!r}, {key!r} needs a value: write {key}=VALUE.")
        if key in values:
            raise OptionError(f"In {text!r}, {key!r} is set twice.")
        values[key] = value
    return name.strip(), values


def _front_end_name(name: str, values: Mapping[str, Any]) -> str:
    reads_tokens = SYSTEMS[name].reads == "tokens"
    frames = str(values.get("frames") or (_source_of(values) if reads_tokens else DEFAULT_FRAMES))
    valid = [key for key, kind in FRONT_ENDS.items() if reads_tokens or kind.gives == "frames"]
    if frames not in valid:
        raise OptionError(unknown("front end", frames, valid))
    return frames


def _source_of(values: Mapping[str, Any]) -> str:
    """The front end that `tokens=` asks for."""
    tokens = str(values.get("tokens", UNITS))
    folder = Path(os.path.expanduser(tokens))
    if tokens in (UNITS, "sphinx"):
        return DEFAULT_UNIT_FRAMES if tokens == UNITS else tokens
    if os.path.isfile(folder / "config.json"):
        return "ctc"
    if is_folder(folder):
        return "but"
    if "/" not in tokens and os.sep not in tokens:
        return "given"
    if os.path.exists(folder) or os.path.exists(folder.parent) or not hub.NAME.fullmatch(tokens):
        raise OptionError(
            f"tokens={tokens} is not a recogniser's folder. A BUT model's holds config, dicts and "
            "weights; a CTC model's holds config.json."
        )
    return "ctc"


def _token_defaults(name: str, frames: str, values: Mapping[str, Any]) -> dict[str, Any]:
    if FRONT_ENDS[frames].gives == "tokens":
        soft = frames == "but" and name != "prlm"
        soft = soft and ButOptions.parse({"soft": values.get("soft", True)}).soft
        return {"order": _SOFT_ORDER if soft else _PHONE_ORDER, **values, "soft": soft}
    if values.get("tokens", UNITS) != UNITS:
        raise OptionError(f"frames={frames} is for tokens=units, not tokens={values['tokens']}.")
    return {"order": _UNIT_ORDER, **values}


def _keys(name: str, values: Mapping[str, Any]) -> list[str]:
    front = FRONT_ENDS[_front_end_name(name, values)].options_type
    return [*SYSTEMS[name].options_type.describe(), "frames", *front.describe()]


def spelt(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
