"""Imitates what systemd-logind does when a machine sleeps, on a system bus that belongs to one run.

logind sends the signal `PrepareForSleep(true)`, waits for the programs that hold a `delay` inhibitor, lets the machine
sleep, and sends `PrepareForSleep(false)`. An inhibitor is a descriptor, which its holder closes when it is ready.
Electron's `powerMonitor` works that way. The machine's own system bus is never contacted.
"""

import os
import secrets
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import jeepney
from jeepney import DBusAddress, HeaderFields, Message, MessageType
from jeepney.io.threading import ReceiveStopped, open_dbus_connection

from harness.errors import Unknown
from harness.process.child import Command
from harness.process.helper_server import HelperServer
from harness.process.host import host
from harness.process.ledger import Ledger
from harness.process.session_bus import BUS_PROGRAM
from harness.process.users import User

_NAME = "org.freedesktop.login1"
_MANAGER = DBusAddress("/org/freedesktop/login1", _NAME, f"{_NAME}.Manager")
_DELAY_LIMIT = 5.0
"""The seconds for which programs may delay a sleep. This is the default of logind's `InhibitDelayMaxSec`."""
_START_LIMIT = 30.0
"""The seconds that the bus gets to answer our first calls. The limit leaves room for a busy machine."""
_BUS_CONFIG = """\
<busconfig>
  <listen>unix:abstract=crash-harness-{token}</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow user="{own_uid}"/>
    <allow user="{apps_uid}"/>
    <allow own="*"/>
    <allow receive_sender="*"/>
    <allow send_destination="*"/>
  </policy>
</busconfig>
"""


class SystemBus(HelperServer):
    """A private system bus, which only our own user and the app's may join."""

    def __init__(self, folder: Path, ledger: Ledger, user: User | None) -> None:
        if not shutil.which(BUS_PROGRAM):
            raise Unknown(f"`suspend` needs {BUS_PROGRAM}, which is not on PATH (Debian: apt install dbus-daemon)")
        config, apps_uid = folder / "system-bus.conf", user.uid if user else os.getuid()
        config.touch(0o600)
        config.write_text(_BUS_CONFIG.format(token=secrets.token_hex(8), own_uid=os.getuid(), apps_uid=apps_uid))
        argv = [BUS_PROGRAM, f"--config-file={config}", "--nofork", "--print-address"]
        super().__init__(Command(argv, folder, dict(os.environ)), folder / "system-bus.log", ledger)

    def address(self) -> str:
        return self._await_address(f"the system bus ({BUS_PROGRAM})")


class Logind:
    """Imitates logind under its name on a D-Bus bus. A thread answers the programs' calls until `close` is called."""

    def __init__(self, address: str) -> None:
        self._is_asleep = False
        self._inhibitors: set[int] = set()
        """Our end of each `delay` inhibitor's pipe. It becomes readable when the program closes the other end."""
        self._replies: dict[int, Message] = {}
        self._changed = threading.Condition()
        with ExitStack() as stack:
            self._bus = stack.enter_context(open_dbus_connection(address, enable_fds=True, auth_timeout=_START_LIMIT))
            thread = threading.Thread(target=self._serve, name="logind", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._bus.interrupt)
            if not self._ask([jeepney.message_bus.RequestName(_NAME)], time.monotonic() + _START_LIMIT):
                raise Unknown(f"the system bus ({BUS_PROGRAM}) does not answer")
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()
        while self._inhibitors:
            os.close(self._inhibitors.pop())

    def announce(self, *, is_asleep: bool) -> None:
        """Send `PrepareForSleep`, and wait until the programs have read it. Before a sleep, wait for the inhibitors."""
        deadline, self._is_asleep = time.monotonic() + _DELAY_LIMIT, is_asleep
        self._bus.send(jeepney.new_signal(_MANAGER, "PrepareForSleep", "b", (is_asleep,)))
        # The bus keeps our messages in order, so a program that answers a ping has read the signal.
        for listed in self._ask([jeepney.message_bus.ListNames()], deadline):
            peers = [DBusAddress("/", name, "org.freedesktop.DBus.Peer") for name in listed.body[0] if name[0] == ":"]
            self._ask([jeepney.new_method_call(each, "Ping") for each in peers], deadline)
        while is_asleep and self._is_inhibited() and time.monotonic() < deadline:
            time.sleep(0.002)

    def _is_inhibited(self) -> bool:
        """Forget the inhibitors that have been released, and return whether any is left."""
        with self._changed:
            for released in host.await_readable(list(self._inhibitors), 0):
                self._inhibitors.remove(released)
                os.close(released)
            return bool(self._inhibitors)

    def _ask(self, calls: list[Message], deadline: float) -> list[Message]:
        """Send the calls, and return the replies that come before the deadline."""
        serials = [next(self._bus.outgoing_serial) for _ in calls]
        for call, serial in zip(calls, serials, strict=True):
            self._bus.send(call, serial=serial)
        with self._changed:
            self._changed.wait_for(lambda: self._replies.keys() >= set(serials), deadline - time.monotonic())
            replies, self._replies = self._replies, {}
        return [replies[each] for each in serials if each in replies]

    def _serve(self) -> None:
        with suppress(ReceiveStopped, OSError):
            while message := self._bus.receive():
                if message.header.message_type is MessageType.method_call:
                    self._answer(message)
                elif serial := message.header.fields.get(HeaderFields.reply_serial):
                    with self._changed:
                        self._replies[serial] = message
                        self._changed.notify()

    def _answer(self, call: Message) -> None:
        properties = {
            "PreparingForSleep": ("b", self._is_asleep),
            "InhibitDelayMaxUSec": ("t", round(_DELAY_LIMIT * 1e6)),
        }
        match call.header.fields[HeaderFields.member], *call.body:
            case "Inhibit", str(what), _, _, mode:
                self._inhibit(call, delays_sleep="sleep" in what.split(":") and mode == "delay")
            case "Get", _MANAGER.interface, str(name) if name in properties:
                self._bus.send(jeepney.new_method_return(call, "v", (properties[name],)))
            case "GetAll", _MANAGER.interface:
                self._bus.send(jeepney.new_method_return(call, "a{sv}", (properties,)))
            case _:
                self._bus.send(jeepney.new_error(call, "org.freedesktop.DBus.Error.UnknownMethod"))

    def _inhibit(self, call: Message, *, delays_sleep: bool) -> None:
        """Answer a request for an inhibitor. A `block` inhibitor has no effect: logind ignores it when a lid closes."""
        self._is_inhibited()
        ours, theirs = os.pipe()
        with self._changed:
            (self._inhibitors.add if delays_sleep else os.close)(ours)
        self._bus.send(jeepney.new_method_return(call, "h", (theirs,)))
        os.close(theirs)
