"""Every name, argument and flag that a release offered is still there.

Each JSON file here is the output of this module, run as a script on that release.
Never write one again.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
from pathlib import Path
from unittest import mock

import pytest

MODULES = ["", ".baselines", ".benchmarking", ".datasets", ".secondary", ".viz"]
RELEASES = sorted(Path(__file__).parent.glob("*.json"))
NEW_DEFAULTS = {
    "bci2dml.Decoder": ["tmin", "tmax", "matrix"],
    "bci2dml.Decoder.fit": ["groups"],
    "bci2dml.fit_prior": ["tmin", "tmax", "matrix"],
    "bci2dml.SpatioTemporalFilter": ["tmin", "tmax"],
    "bci2dml.study": ["n_permutations"],
    "bci2dml.viz.check_components": ["n_permutations"],
    "bci2dml.viz.make_report": ["title"],
    "bci2dml decode": ["--window"],
    "bci2dml predict": ["--window"],
    "bci2dml study": ["--window"],
}


def describe_call(function):
    """Return each argument's position (None if it has none) and default."""
    arguments = {}
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        positional = p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        optional = p.default is not p.empty or p.kind == p.VAR_KEYWORD
        arguments[p.name] = [
            place if positional else None,
            optional and repr(p.default),
        ]
    return arguments


def describe_class(name, kind):
    yield name, {} if dataclasses.is_dataclass(kind) else describe_call(kind)
    for field in getattr(kind, "__dataclass_fields__", ()):
        if not field.startswith("_"):
            yield f"{name}.{field}", {}
    for base in reversed(kind.__mro__):
        for key, member in vars(base).items():
            if base.__module__.startswith("bci2dml") and not key.startswith("_"):
                callable_ = inspect.isfunction(member)
                yield f"{name}.{key}", describe_call(member) if callable_ else {}


def describe_commands(name, parser):
    options = {}
    for place, action in enumerate(parser._actions):
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield from describe_commands(f"{name} {command}", inner)
            continue
        for flag in action.option_strings or [action.dest]:
            order = sum(not a.option_strings for a in parser._actions[:place])
            default = not action.required and repr(action.default)
            options[flag] = [None if action.option_strings else order, default]
            for choice in action.choices or ():
                options[f"{flag} {choice}"] = [None, "None"]
    yield name, options


def describe_package():
    surface = {}
    for suffix in MODULES:
        module = importlib.import_module(f"bci2dml{suffix}")
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            if inspect.isclass(value):
                surface |= dict(describe_class(name, value))
            else:
                surface[name] = describe_call(value) if callable(value) else {}

    from bci2dml._cli import main

    stop = mock.patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
    )
    with stop as parse, pytest.raises(SystemExit):
        main([])
    return surface | dict(describe_commands("bci2dml", parse.call_args.args[0]))


def find_breaks(released, current):
    for name, arguments in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        for key, (place, default) in arguments.items():
            now = current[name].get(key)
            if now is None:
                yield f"{name} has lost {key}"
            elif place not in (None, now[0]) or default not in (False, now[1]):
                yield f"{name} has moved {key} or changed its default"
        for key, (_, default) in current[name].items():
            if key not in arguments and not default:
                yield f"{name} now requires {key}"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_released_is_gone_or_moved(release):
    released = json.loads(release.read_text())
    assert set(find_breaks(released, describe_package())) <= {
        f"{name} has moved {key} or changed its default"
        for name, keys in NEW_DEFAULTS.items()
        for key in keys
    }


def test_the_changelog_names_each_new_default():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    for name, keys in NEW_DEFAULTS.items():
        called = name.removeprefix("bci2dml.")
        lines = [line for line in changelog.splitlines() if f"`{called}" in line]
        assert all(any(key in line for line in lines) for key in keys), name


def test_each_kind_of_break_is_noticed():
    released = {"f": {"a": [0, False], "b": [1, "1"], "c": [None, "2"]}, "g": {}}
    current = {"f": {"a": [1, False], "b": [1, "3"], "d": [None, False]}}
    assert len(list(find_breaks(released, current))) == 5


if __name__ == "__main__":
    rows = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in describe_package().items())
    print("{", ",\n".join(rows), "}", sep="\n")
