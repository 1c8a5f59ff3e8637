"""Effects, as sentences."""

from residql.display.document import HOW_TO_SAVE, Document, Element, Entry, Heading, Paragraph
from residql.display.views.predict import CENTRES
from residql.predict.explain import Explanation
from residql.words import counted

_MOST_FOR_ONE, _MOST = 12, 80


def explanation_view(found: Explanation) -> Document:
    sentences: dict[str, list[str]] = {}
    for effect in found.effects:
        sentences.setdefault(effect.variable, []).append(effect.sentence)
    most = _MOST_FOR_ONE if len(found.effects) > _MOST and len(sentences) > 1 else _MOST
    document: list[Element] = [Heading(f"What goes with the {CENTRES[found.estimand]} of {found.response}")]
    for variable, said in sentences.items():
        turns = [point.sentence for point in found.turning_points if point.variable == variable]
        document += [Entry("", "" if at else variable, text) for at, text in enumerate([*said[:most], *turns])]
        if len(said) > most:
            more = counted(len(said) - most, "more effect")
            document.append(Paragraph(f"... and {more} of {variable}. {HOW_TO_SAVE}", True))
    return document
