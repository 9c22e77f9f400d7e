"""Joins the parts that let the processes of one run see a machine that sleeps."""

import os
from contextlib import ExitStack, closing

from harness.process.ledger import Ledger
from harness.process.sleeping import timers
from harness.process.sleeping.logind import Logind, SystemBus
from harness.process.sleeping.moved_clock import MovedClock
from harness.process.sleeping.reach import Reach
from harness.process.users import User

_SYSTEM_BUS = "DBUS_SYSTEM_BUS_ADDRESS"


class SleepingMachine:
    def __init__(self, ledger: Ledger, user: User | None) -> None:
        """Build the library and start the bus. `user` is the account that the app runs as, if it is not ours."""
        with ExitStack() as stack:
            folder = stack.enter_context(ledger.temporary_folder())
            bus = stack.enter_context(closing(SystemBus(folder, ledger, user)))
            self._clock = MovedClock(folder)
            self._address = bus.address()
            if user:
                os.chown(self._clock.starts_file, user.uid, -1)
            # Other users must be able to enter the folder, because a server may switch to its own account and then
            # start programs. The mode is changed only after the build, during which a permissive umask could have let
            # other users write to the library.
            folder.chmod(0o711)
            self.logind = stack.enter_context(closing(Logind(self._address)))
            self.reach = Reach(self._clock.sleeps_file, self._clock.starts_file)
            self._resources = stack.pop_all()

    def add_to(self, env: dict[str, str]) -> None:
        """Add the moved clock and our system bus to an environment. A bus that the scenario names is kept."""
        self._clock.add_to(env)
        if env.get(_SYSTEM_BUS) in (None, os.environ.get(_SYSTEM_BUS)):
            env[_SYSTEM_BUS] = self._address

    def pass_time(self, seconds: float, stopped_pids: list[int]) -> None:
        self._clock.move(seconds)
        timers.bring_forward(stopped_pids, seconds)

    def close(self) -> None:
        self._resources.close()
