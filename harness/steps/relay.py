"""Defines the steps that put a relay between a client and a server, and make the connection misbehave."""

from harness.errors import Unknown
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.observers.relays import Relays
from harness.runtime.relay.disruptions import CUT, DELAY, DROP, HEAL, KINDS, SIDES, SILENCE, Disruption
from harness.steps.base import NEVER_WAITS, Pace, Step
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import COMMAND, DURATION, FLAG, NAME, PATH, PORT, REGEX
from harness.syntax.reading import Reader, choice, typed
from harness.syntax.variables import STAND_IN, Variables
from harness.units import parse_count

_COUNT_OR_ALL = typed("a whole number, or all", lambda text: None if text == "all" else parse_count(text))


def _only_for(key: str, *kinds: str) -> Ignored:
    why = f"`{key}` goes with disrupt: {' or '.join(kinds)}"
    return Ignored(key, when=lambda step: step.disrupt not in kinds, why=why)


class Relay(Step):
    """Starts a relay between a client and a server, for `disrupt` to act on. Point the client at the relay's port or
    path.

    A server that runs through a path is still the app's own child, with the app's arguments, environment and signals.
    If a TCP server is down, the relay accepts each connection and then resets it.
    """

    pace = Pace.WORKS_ON_HELD_APP
    ignores = (NEVER_WAITS,)

    relay = argument(Reader("a port, or a path", PATH.schema, PATH.read))
    to = option(PORT, "The server's port on loopback, for a TCP relay.")
    command = option(
        COMMAND,
        "The server's command, for a relay of standard input and output. The relay's path becomes a program that "
        "runs this command.",
    )

    def validate(self) -> None:
        if (self.to is None) == (self.command is None):
            raise ValueError("relay needs either `to`, for a port, or `command`, for standard input and output")
        if self.to and not (self.relay.isdecimal() and 0 < int(self.relay) < 65536):
            raise ValueError(
                f"with `to`, `relay` takes a port of its own to listen on, such as $port.relay, not {self.relay!r}"
            )
        if self.relay == str(self.to) != STAND_IN:
            raise ValueError("the relay needs a port of its own, such as $port.relay")

    def rehearse(self, variables: Variables) -> None:
        if self.command:
            variables.require_program(self.command[0])

    def perform(self, context: RunContext, record: StepResult) -> None:
        if context.mode.traced or context.mode.is_one_of_many:
            raise Unknown("the `relay` step does not work in a sweep; run this scenario without sweeping it")
        relays = context.observers.of(Relays)
        relay = relays.start(self.name, self.place)
        if self.to:
            relay.listen_on_port(int(self.relay), self.to)
            context.relayed_ports[int(self.relay)] = self.to
        elif self.command:
            path = context.sandbox.writable(self.relay)
            script = relay.stand_in_for(self.command, context.sandbox.scratch / f"relay-{len(relays.running)}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(script, encoding="utf-8", errors="surrogateescape")
            path.chmod(0o755)


class Disrupt(Step):
    """Makes the relay drop messages, delay them, cut connections, or go silent with connections open, until `heal`.

    If the disruption never takes effect, the run is UNKNOWN.

    `drop` loses a message, and the connection goes on. `delay` keeps the messages in order. `cut` resets every
    connection, and each new one. Under `silence` nothing arrives, not even the end of a connection, and new connections
    are silent too. With `spare_new`, that is a half-open connection, as after a change of network. `heal` delivers what
    a silence held back, as TCP would.

    In an HTTP body of unknown length, each line or server-sent event is a message. A WebSocket's pings are not
    searched. In `matching`, `^` and `$` match at each line of a message.
    """

    pace = Pace.WORKS_ON_HELD_APP

    disrupt = argument(choice(*KINDS))
    matching = option(
        REGEX, "Selects the messages to `drop` or `delay`, or the message at which a `cut` or a `silence` begins."
    )
    towards = option(choice(*SIDES), "Affects only the messages that go to this side. Default: both directions.")
    count = option(_COUNT_OR_ALL, "How many messages are affected. Default: 1 for `drop`, `all` for `delay`.")
    by = option(DURATION, "How long `delay` holds a message back. Later messages queue behind it.")
    spare_new = option(FLAG, "Lets connections that are made after a `cut` or a `silence` work normally.", False)
    via = option(NAME, "The `name` of the relay, if there are several.")

    ignores = (
        NEVER_WAITS,
        _only_for("matching", DROP, DELAY, CUT, SILENCE),
        _only_for("towards", DROP, DELAY, CUT, SILENCE),
        _only_for("count", DROP, DELAY),
        _only_for("by", DELAY),
        _only_for("spare_new", CUT, SILENCE),
        Ignored(
            "towards",
            when=lambda step: step.disrupt == CUT and not step.matching,
            why="a cut closes both directions, so `towards` has no effect unless you also give `matching`",
        ),
    )

    def validate(self) -> None:
        if self.disrupt == DROP and not self.matching:
            raise ValueError("disrupt: drop needs `matching`, a regex for the message to lose")
        if self.disrupt == DELAY and not self.by:
            raise ValueError("disrupt: delay needs `by`, a duration such as 500ms")
        if self.count == 0:
            raise ValueError("`count` must be at least 1, or nothing would be disrupted")

    def perform(self, context: RunContext, record: StepResult) -> None:
        disruption = Disruption(
            self.disrupt,
            matching=self.matching.pattern if self.matching else None,
            towards=self.towards,
            count=1 if self.disrupt == DROP and "count" not in vars(self) else self.count,
            seconds=self.by or 0,
            spare_new=self.spare_new,
        )
        context.observers.of(Relays).disrupt(self.via, disruption, self.place)
        if self.disrupt == HEAL:
            context.evidence.event("disrupt", "healed")
