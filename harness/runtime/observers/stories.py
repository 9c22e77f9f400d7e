"""After a failure, keeps the same evidence as `probe --watch`.

The evidence is an account of what happened to the app (its story), its crash dumps and its last healthy screenshot.
"""

from harness.runtime.observers.base import RunObserver
from harness.runtime.observers.windows import Windows


class Stories(RunObserver):
    def explain_failure(self) -> None:
        windows, evidence = self.context.observers.of(Windows), self.context.evidence
        # A sweep ends the work with a kill of its own, and each failed state has already told its own story.
        if evidence.result.sweep or not windows.endpoints.has_had_devtools:
            return
        # A run without windows should not load the DevTools client.
        from harness.screen.probe.story import tell

        story, result = tell(windows.endpoints.history), evidence.result
        result.events = sorted([*result.events, *story.events], key=lambda each: each.at)
        result.notes += ["\n  ".join(["What happened:", *story.lines])] if story.lines else []
        for found in story.dumps:
            if not any(each.path.endswith(found.path.name) for each in result.attachments):
                evidence.attach("dump", str(found.dump), found.path.name, private=True).write_bytes(found.content)
        if not any(each.kind == "screenshot" for each in result.attachments):
            for caption, png in story.last_healthy:
                evidence.attach("screenshot", caption, "earlier-screenshot.png").write_bytes(png)
