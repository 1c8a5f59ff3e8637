"""A diagnosis: the problems first, in the order to fix them, and what is well on one line."""

from collections.abc import Iterator

from residql.diagnose.finding import VERDICTS, Diagnosis, Finding
from residql.display.document import Document, Entry, Heading, Paragraph
from residql.words import counted, number, p_value

_ROOMY = 4  # findings that fit a screen in full
_PICTURES = {"variance": "plot scale", "normality": "plot qq", "independence": "plot acf"}


def diagnosis_view(found: Diagnosis) -> Document:
    def place(finding: Finding) -> tuple[int, int]:
        among_problems = found.problems.index(finding.concern) if finding.concern in found.problems else 0
        return VERDICTS.index(finding.verdict), among_problems

    findings = sorted(found.findings, key=place)
    # Where only a few concerns were asked about, each gets its own words.
    told = findings if len(findings) <= 3 else [f for f in findings if f.verdict not in ("ok", "skipped")]
    in_full = len(told) if len(told) <= _ROOMY else 1
    document: list[Heading | Entry | Paragraph] = [Heading(f"Checks on {found.model}: {_summary(found)}")]
    document += [*_entries(told, in_full, brief=len(findings) > 3), *_merged(findings[len(told) :])]
    advice = ["Fix the first and check again, since one fix often changes the rest."] * (len(found.problems) > 1)
    if cut := [finding.concern for finding in told[in_full:] if finding.headline != finding.message]:
        advice.append(f"Name a concern for more, as in `check {cut[0]}`.")
    if advice:
        document.append(Paragraph(" ".join(advice), quiet=True))
    return document


def _summary(found: Diagnosis) -> str:
    verdicts = [finding.verdict for finding in found.findings]
    if all(verdict == "skipped" for verdict in verdicts):
        return "nothing could be checked"
    if found.problems:
        return counted(len(found.problems), "problem")
    unjudged = sum(finding.verdict == "skipped" and finding.applies for finding in found.findings)
    summary = "no clear problem" if "unclear" in verdicts else "no problem found"
    return f"{summary}, but {counted(unjudged, 'concern')} could not be judged" if unjudged else summary


def _entries(findings: list[Finding], in_full: int, brief: bool) -> Iterator[Entry]:
    offered: dict[str, str] = {}
    for at, finding in enumerate(findings):
        message, fix = finding.message if at < in_full else finding.headline, finding.fix
        if fix and offered.setdefault(fix, finding.concern) != finding.concern:
            message, fix = f"{message} The fix for {offered[fix]} serves here too.", None
        elif not fix and finding.verdict == "problem":
            fix = _PICTURES.get(finding.concern, "plot residuals")
        detail = None if at >= in_full or (brief and finding.verdict == "note") else _evidence(finding)
        lead = "next" if finding.revision is None else "fix" if finding.verdict == "problem" else "try"
        yield Entry(finding.verdict, finding.concern, message, detail, fix, lead)


def _merged(findings: list[Finding]) -> Iterator[Entry]:
    """One line for all that is well, and one for each reason to skip."""
    merged: dict[tuple[str, str], list[str]] = {}
    for finding in findings:
        reason = "" if finding.verdict == "ok" else f": {finding.message[0].lower()}{finding.message[1:]}"
        merged.setdefault((finding.verdict, reason), []).append(finding.concern)
    for (verdict, reason), concerns in merged.items():
        yield Entry(verdict, "", ", ".join(concerns) + reason)


def _evidence(finding: Finding) -> str | None:
    if finding.method is None or finding.statistic is None:
        return None
    if finding.p_value is None:
        return f"[{finding.method}: {number(finding.statistic, 3)}]"
    shown = p_value(finding.p_value)
    return f"[{finding.method}, p {shown.replace('<', '< ') if '<' in shown else f'= {shown}'}]"
