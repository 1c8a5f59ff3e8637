"""Damages saved models. Whatever comes of it must be a model that answers, or a plain refusal."""

import json
import random
import warnings

from fuzzing import examine

import residql
from residql.errors import InternalError
from residql.saved.document import checksum

_VALUES = [
    None,
    True,
    0,
    -1,
    1,
    2,
    0.5,
    1e308,
    -1e308,
    5e-324,
    2**60,
    "inf",
    "-inf",
    "",
    "x",
    "\ud800",
    [],
    [[]],
    {},
    [0],
]


def signed(document):
    """With a checksum that matches, as a program that edits the file could give it."""
    body = {name: value for name, value in document.items() if name != "sha256"}
    return json.dumps(body | {"sha256": checksum(body)})


def _places(value):
    """Each container and key, but only the ends of a list of numbers or rows."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    if isinstance(value, list) and len(value) > 2 and not isinstance(value[0], dict):
        keys = [0, len(value) - 1]
    for key in keys:
        yield value, key
        yield from _places(value[key])


def edited(text, seed):
    """The text with one field changed, and a description of the change."""
    chance, document = random.Random(seed), json.loads(text)
    del document["model"]["about"]
    places = list(_places(document["model"]))
    (holder, key), (other, its) = chance.choice(places), chance.choice(places)
    was, way = str(holder[key])[:60], chance.choice(["drop", "repeat", "swap", "kin", "value", "value"])
    if way == "drop":
        del holder[key]
    elif way == "repeat" and isinstance(holder, list):
        holder.append(holder[key])
    elif way == "kin":
        kin = [own[name] for own, name in places if type(own[name]) is type(holder[key])]
        holder[key] = json.loads(json.dumps(chance.choice(kin)))
    else:
        holder[key] = json.loads(json.dumps(other[its])) if way == "swap" else chance.choice(_VALUES)
    return signed(document), f"{way} {key}: {was} -> {str(holder[key])[:60] if way != 'drop' else ''}"


def mangled(text, seed):
    chance, content = random.Random(seed), bytearray(text.encode())
    at = chance.randrange(len(content))
    pieces = [b"", bytes([chance.randrange(256)]), b"9", b"[" * 50, content[at : at + 40]]
    content[at : at + chance.choice([0, 1, 1, 40, len(content)])] = chance.choice(pieces)
    return bytes(content)


def loads(text, asked):
    """Whether it was taken as a model."""
    session = residql.Session()

    def succeeds(call):
        try:
            examine(call())
        except residql.ResidqlError as refusal:
            if isinstance(refusal, InternalError):
                raise
            return False
        return True

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        if not succeeds(lambda: session.load_text(text)):
            return False
        for question in asked:
            succeeds(lambda question=question: session.run(question)[-1])
    return True
