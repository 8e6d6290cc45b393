"""Events and their classes, as users type them: T1=left,T2=right."""

import ast
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .._files import readable
from .._signal.names import is_electrode
from .text import read_head

# An event in quotes, as messages list it, may hold commas and equals signs.
_QUOTED = "|".join(rf"{q}(?:[^{q}\\\n]|\\.)*{q}" for q in "'\"")
_ITEM = re.compile(rf"\s*(?:{_QUOTED})[^,]*|[^,]+")


def read_event_classes(text: str, known: Collection[str] = ()) -> dict[str, str]:
    """Return the class of each event; one with no class keeps its own name.

    The whole name of a ``known`` event needs no quotes, whatever it holds.
    """
    classes: dict[str, str] = {}
    text = unicodedata.normalize("NFC", readable(text))
    if odd := sorted((n for n in known if re.search("[,=]", n)), key=len, reverse=True):
        whole = "|".join(map(re.escape, odd))
        text = re.sub(
            rf"(?:^|(?<=,))\s*({whole})(?=\s*(,|=|$))", lambda m: repr(m[1]), text
        )
    items = [match[0].strip() for match in _ITEM.finditer(text) if match[0].strip()]
    if not items:
        raise ValueError("give names, separated by commas")
    for item in items:
        # A first character belongs to the event's name, even if it is "=".
        rest, equals, label = item[1:].partition("=")
        event = (item[0] + rest).strip()
        if quoted := re.fullmatch(rf"({_QUOTED})\s*(?:(=)(.*))?", item, re.DOTALL):
            event, equals, label = ast.literal_eval(quoted[1]), quoted[2], quoted[3]
        label = label.strip() if equals else event
        if not label or classes.setdefault(event, label) != label:
            raise ValueError(
                f"give the event {event!r} exactly one class, as in T1=left,T2=right"
            )
    return classes


def read_names(text: str) -> list[str]:
    """Return names that are typed with commas or spaces between them, or in a file."""
    with suppress(OSError):  # such as a list that is too long for a file's name
        text = read_head(Path(text)).text if Path(text).is_file() else text
    names = re.split(r"[,;\t\r\n]", text.strip())
    names = names if len(names) > 1 or is_electrode(text) else text.split()
    return [name.strip(" \"'") for name in names if name.strip()]
