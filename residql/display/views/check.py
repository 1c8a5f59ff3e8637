"""A diagnosis."""

from residql.diagnose.finding import Diagnosis
from residql.display.document import Document, Entry, Heading


def diagnosis_view(found: Diagnosis) -> Document:
    entries = [Entry(finding.verdict, finding.concern, finding.message, code=finding.fix) for finding in found.findings]
    return [Heading(f"Checks on {found.model}"), *entries]
