"""At a release, `python -m tests.released.record > tests/released/RELEASE.json` records a promise.

That is the part of the surface which its README and docs show as code. Earlier records stay, since
a name that has left the manual is still promised.
"""

import json
import re
from pathlib import Path

import codec
from tests.released.surface import Parameter, surface


def shown_words(root):
    pages = [root / "README.md", *sorted((root / "docs").rglob("*.md"))]
    texts = (page.read_text(encoding="utf-8") for page in pages)
    code = " ".join(span for text in texts for span in re.findall(r"```.*?```|`.*?`", text, re.S))
    return {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}


def documented(found, words):
    """Positional parameters and the fields of tuples all stay, since their order is promised."""
    for key, entries in found.items():
        name, aspect = key.rsplit(" ", 1)
        if not all(part in words or part[:2] in ("$", "__") for part in re.split(r"[. ]", name)):
            continue
        if aspect == "call":
            entries = [
                entry
                for entry, own in zip(entries, map(Parameter.parse, entries), strict=True)
                if own.kind != "KEYWORD_ONLY" or own.name.split("/")[0] in words
            ]
        elif aspect != "tuple":
            entries = [entry for entry in entries if entry in words]
        if entries or aspect in ("exists", "call"):
            yield key, entries


if __name__ == "__main__":
    promised = documented(surface(), shown_words(Path(codec.__file__).parents[1]))
    print("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in promised) + "\n}")
