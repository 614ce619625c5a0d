"""From `name:key=value,key=value` to systems and their sources."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from isogloss.core.errors import OptionError, unknown
from isogloss.core.options import Options
from isogloss.frontends import SOURCES
from isogloss.frontends.base import FrontEnd, Source
from isogloss.systems import BUNDLES, SYSTEMS
from isogloss.systems.base import System, SystemOptions


@dataclass(frozen=True)
class Spec:
    """One system on one source, with every option settled but perhaps the swept one."""

    name: str
    options: SystemOptions
    frames: str  # the source's name
    frame_options: Options

    @classmethod
    def parse(cls, name: str, values: Mapping[str, Any]) -> Spec:
        """Check a system's name and the values given for it and for its source."""
        if name not in SYSTEMS:
            raise OptionError(unknown("system", name, [*BUNDLES, *SYSTEMS]))
        system, source, valid = SYSTEMS[name], source_type(name, values), _keys(name, values)
        for key in values:
            if key not in valid:
                where = f"{name} on {source.name} {source.gives}"
                raise OptionError(f"{where}: {unknown('option', key, valid)}")
        values = system.with_defaults(values, source)
        own, theirs = system.options_type, source.options_type
        options = own.parse({k: v for k, v in values.items() if k in own.describe()})
        if options.augment and not issubclass(source, FrontEnd):
            raise OptionError("augment needs audio, and these tokens come with the corpus.")
        frame_options = theirs.parse({k: v for k, v in values.items() if k in theirs.describe()})
        return cls(name, options, source.name, frame_options)

    @classmethod
    def of(cls, system: System, source: Source) -> Spec:
        return cls(system.name, system.options, source.name, source.options)

    def values(self) -> dict[str, Any]:
        """All its options, as `parse` takes them."""
        return {"frames": self.frames, **self.options.values(), **self.frame_options.values()}

    @property
    def input_title(self) -> str:
        """What the system reads, for people."""
        return self.system().input_title(self.source())

    def system(self) -> System:
        return SYSTEMS[self.name](self.options)

    def source(self, weights: str | None = None, commit: str | None = None) -> Source:
        return SOURCES[self.frames](self.frame_options, weights, commit)

    @property
    def candidates(self) -> tuple[float, ...]:
        """The values of the swept option to choose among."""
        system = SYSTEMS[self.name]
        fixed = getattr(self.options, system.swept) if system.swept else None
        return system.grid if fixed is None else (fixed,)

    def with_swept(self, value: float | None) -> Spec:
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

    def without(self, *keys: str) -> Choice:
        """The choice without these values, for making a shorter title."""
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


def source_type(name: str, values: Mapping[str, Any]) -> type[Source]:
    """The kind of source that the system `name` reads, given its options' `values`."""
    system = SYSTEMS[name]
    frames = str(values.get("frames") or system.default_source(values))
    valid = [key for key, source in SOURCES.items() if source.gives in ("frames", system.reads)]
    if frames not in valid:
        raise OptionError(unknown("front end", frames, valid))
    return SOURCES[frames]


def _keys(name: str, values: Mapping[str, Any]) -> list[str]:
    theirs = source_type(name, values).options_type
    return [*SYSTEMS[name].options_type.describe(), "frames", *theirs.describe()]


def spelt(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
