"""A diagnosis: the problems first, in the order to fix them, and what is well on one line."""

from collections.abc import Iterator

from residql.diagnose.finding import VERDICTS, Diagnosis, Finding
from residql.display.document import Document, Entry, Heading, Paragraph
from residql.words import counted, number, p_value


def diagnosis_view(found: Diagnosis) -> Document:
    def place(finding: Finding) -> tuple[int, int]:
        among_problems = found.problems.index(finding.concern) if finding.concern in found.problems else 0
        return VERDICTS.index(finding.verdict), among_problems

    findings = sorted(found.findings, key=place)
    document: list[Heading | Entry | Paragraph] = [Heading(f"Checks on {found.model}: {_summary(found)}")]
    document += _entries(findings)
    if len(found.problems) > 1:
        document.append(Paragraph("Fix the first and check again, since one fix often changes the rest.", quiet=True))
    return document


def _summary(found: Diagnosis) -> str:
    verdicts = [finding.verdict for finding in found.findings]
    if all(verdict == "skipped" for verdict in verdicts):
        return "nothing could be checked"
    if found.problems:
        return counted(len(found.problems), "problem")
    return "no clear problem" if "unclear" in verdicts else "no problem found"


def _entries(findings: list[Finding]) -> Iterator[Entry]:
    """Where only a few concerns were asked about, each gets its own words."""
    brief = len(findings) > 3
    offered: dict[str, str] = {}
    merged: dict[tuple[str, str], list[str]] = {}
    for finding in findings:
        if brief and finding.verdict in ("ok", "skipped"):
            reason = "" if finding.verdict == "ok" else finding.message if finding.applies else "Not for this model."
            merged.setdefault((finding.verdict, reason), []).append(finding.concern)
            continue
        message, fix = finding.message, finding.fix
        if fix and offered.setdefault(fix, finding.concern) != finding.concern:
            message, fix = f"{message} The fix for {offered[fix]} serves here too.", None
        detail = None if brief and finding.verdict == "note" else _evidence(finding)
        lead = "next" if finding.revision is None else "fix" if finding.verdict == "problem" else "try"
        yield Entry(finding.verdict, finding.concern, message, detail, fix, lead)
    for (verdict, reason), concerns in merged.items():
        yield Entry(verdict, "", ", ".join(concerns) + (f": {reason[0].lower()}{reason[1:]}" if reason else ""))


def _evidence(finding: Finding) -> str | None:
    if finding.method is None or finding.statistic is None:
        return None
    if finding.p_value is None:
        return f"[{finding.method}: {number(finding.statistic, 3)}]"
    shown = p_value(finding.p_value)
    return f"[{finding.method}, p {shown.replace('<', '< ') if '<' in shown else f'= {shown}'}]"
