"""Keeps the run's network relays, and verifies that each `disrupt` step really took effect."""

from dataclasses import dataclass, field
from typing import NamedTuple

from harness.errors import FailureCause, Unknown
from harness.record.run import Failure
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, failure
from harness.runtime.observers.base import RunObserver
from harness.runtime.relay.disruptions import Disruption
from harness.runtime.relay.handle import Effect, RelayHandle
from harness.syntax.nodes import Place
from harness.wording import clip, plural

_MOST_NOTED = 10
"""The most disruptions that a report lists. We chose the limit to keep a long `repeat` readable."""


class _OrderedDisruption(NamedTuple):
    disruption: Disruption
    place: Place


@dataclass
class _RunningRelay:
    handle: RelayHandle
    name: str | None
    place: Place
    ordered: list[_OrderedDisruption] = field(default_factory=list)


class Relays(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.running: list[_RunningRelay] = []

    def start(self, name: str | None, place: Place) -> RelayHandle:
        self.running.append(_RunningRelay(RelayHandle(), name, place))
        return self.running[-1].handle

    def disrupt(self, name: str | None, disruption: Disruption, place: Place) -> None:
        chosen = [each for each in self.running if name in (None, each.name)]
        if not chosen:
            raise Unknown(f"no relay{f' called {name!r}' if name else ''} has been started")
        if len(chosen) > 1:
            raise Unknown(f"there are {len(chosen)} relays; give each a name of its own, and pick one with `via`")
        chosen[0].handle.disrupt(disruption)
        chosen[0].ordered.append(_OrderedDisruption(disruption, place))

    def finish(self) -> None:
        result = self.context.evidence.result
        missed: list[Failure] = []
        struck: list[str] = []
        is_in_doubt = False
        for relay in self.running:
            try:
                connections, effects = relay.handle.effects()
            except Unknown as problem:
                missed.append(failure(problem, relay.place))
                is_in_doubt = True
                continue
            for (disruption, place), effect in zip(relay.ordered, effects, strict=True):
                if effect.first_at is not None:
                    struck.append(_describe_effect(disruption, effect))
                    self.context.evidence.event("disrupt", clip(struck[-1], 120), effect.first_at)
                # An app that fails at the first disrupted message may never send the others.
                if not (effect.hits and result.failures) and (why := _shortfall(disruption, effect, connections)):
                    is_in_doubt |= not effect.hits
                    missed.append(
                        failure(Unknown(f"the disruption {why}", cause=FailureCause.DISRUPTION_MISSED), place)
                    )
        if struck:
            result.events.sort(key=lambda event: event.at)
        if struck and result.failures:
            result.notes.append("\n  ".join(["The relay:", *struck[-_MOST_NOTED:]]))
        if is_in_doubt:
            # A step may have failed while it waited for the app's answer to a disruption that never happened.
            self.context.evidence.doubts.append(Doubt(FailureCause.DISRUPTION_MISSED))
        result.failures += missed[:_MOST_NOTED]

    def close(self) -> None:
        for relay in self.running:
            relay.handle.close()


def _describe_effect(disruption: Disruption, effect: Effect) -> str:
    what = {
        "drop": f"dropped {plural(effect.hits, 'message')}",
        "delay": f"delayed {plural(effect.hits, 'message')}",
        "cut": f"cut {plural(effect.hits, 'connection')}",
        "silence": "went silent",
    }[disruption.kind]
    return (
        f"{what}, {'at' if disruption.kind in ('cut', 'silence') else 'first'}: {effect.first}"
        if effect.first
        else what
    )


def _shortfall(disruption: Disruption, effect: Effect, connections: int) -> str | None:
    """Return a clause that says how the disruption fell short of what was ordered, or None if it did not."""
    if disruption.kind == "heal" or effect.hits >= (disruption.count or 1):
        return None
    if effect.hits:
        return f"took effect on only {effect.hits:,} of {disruption.count:,} messages"
    if not connections:
        return "never took effect: nothing connected to the relay; is the app pointed at it?"
    if disruption.matching:
        return f"never took effect: no message after it matched /{clip(disruption.matching, 120)}/"
    if disruption.counts_connections:
        return "never took effect: no connection was open during the sleep"
    return f"never took effect: {'no connection was open' if disruption.kind == 'cut' else 'nothing was sent'} after it"
