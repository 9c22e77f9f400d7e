"""Renders the page of a probe or a watch: the cause, an account of what happened, the screenshots and the timeline."""

import time
from copy import deepcopy
from pathlib import Path

from harness import __version__
from harness.process.host import host
from harness.record.masking import Masker
from harness.record.run import Attachment, ScenarioResult
from harness.record.verdict import Verdict
from harness.report.page import scenario
from harness.report.page.embedding import Embedder
from harness.report.page.frame import whole_page
from harness.report.page.markup import block, section, tag
from harness.screen.diagnose.causes import REASONS
from harness.screen.probe.outcome import ProbeResult
from harness.wording import clip

_TONES = {"GREEN": Verdict.PASS, "RED": Verdict.FAIL, "UNKNOWN": Verdict.UNKNOWN}


def render(outcome: ProbeResult, files: list[Attachment], folder: Path) -> str:
    """Return the page, with secrets masked. `files` are the screenshots and dumps that were saved in the folder."""
    diagnosis, story, masker = outcome.diagnosis, outcome.story, Masker()
    colour, headline = diagnosis.colour, REASONS[diagnosis.cause] or "the app is on screen"
    if outcome.journal and not outcome.journal["finished"]:
        colour, headline = "UNKNOWN", "the watch did not finish"
    tone = _TONES[colour]
    # The pictures and the charts are drawn as a scenario's are.
    evidence = ScenarioResult(name="", file="", verdict=tone, attachments=files)
    if story:
        evidence.events, evidence.usage = deepcopy(story.events), story.usage
    cause, *details = outcome.lines(with_story=False)
    told = block("\n".join(masker.record([*story.lines])), ".message") if story and story.lines else None
    facts = [time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()), host.describe(with_release=True)]
    title = tag("h1", tag(f"b.badge.{tone}", colour), " ", headline[0].upper() + headline[1:])
    card = tag(
        "div.card",
        tag(f"div.problem.{tone}", tag("h4", clip(cause, 2000)), told),
        scenario.evidence(masker.record(evidence), Embedder(folder)),
        section("What was observed", block("\n".join(line.removeprefix("  ") for line in details))),
    )
    header = tag(f"header.{tone}", title, tag("p.aside", " · ".join(facts)))
    footer = tag("footer.aside", f"crash-harness {__version__}")
    return whole_page(f"{colour}: {headline}", header, tag("main", card), footer)
