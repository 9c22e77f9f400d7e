"""Registers crash-harness as a pytest plugin.

Every pytest run loads this file. It lies outside the package `harness`, and imports that package only when a test needs
it, because a project may have a `harness.py` of its own.
"""

import importlib.util
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from harness.pytest_plugin.fixture import Sessions

__tracebackhide__ = True

_FOLDERS = "crash_harness_scenarios"
_MACHINERY = (__name__, "harness", "contextlib", "pluggy", "_pytest")
_SESSIONS = pytest.StashKey[ExitStack]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(_FOLDERS, "Folders whose YAML files are crash-harness scenarios.", type="paths")
    group = parser.getgroup("crash-harness")
    group.addoption("--crash-harness-var", metavar="NAME=VALUE", action="append", default=[], help="Set a variable.")
    group.addoption("--crash-harness-out", metavar="DIR", help="Where runs are stored. Default: reports.")
    group.addoption("--crash-harness-seed", metavar="N", type=int, help="The seed for all random choices.")
    group.addoption("--crash-harness-keep", action="store_true", help="Keep the sandboxes.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "crash_harness: a crash-harness scenario file")
    for folder in config.getini(_FOLDERS):
        if not folder.exists():
            raise pytest.UsageError(f"{_FOLDERS} names {folder}, which does not exist")
        # Add a folder that lies outside `testpaths`. Otherwise its scenarios would silently not run.
        if config.args_source is config.ArgsSource.TESTPATHS and not _is_under(folder, config.args, config):
            config.args.append(str(folder))


def _require_our_package() -> None:
    found = importlib.util.find_spec("harness")
    if found and found.origin and Path(found.origin).parent != Path(__file__).with_name("harness"):
        pytest.fail(
            f"crash-harness needs its package `harness`, but {found.origin} hides it; rename that", pytrace=False
        )


def _is_under(path: Path, folders: Sequence[str | Path], config: pytest.Config) -> bool:
    return any(path.resolve().is_relative_to((config.rootpath / folder).resolve()) for folder in folders)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list[Any], list[Any]]:
    """Collect a YAML file as a scenario, unless another plugin has collected it."""
    collectors = yield
    if collectors or file_path.suffix.lower() not in (".yaml", ".yml"):
        return collectors
    is_configured = _is_under(file_path, parent.config.getini(_FOLDERS), parent.config)
    if parent.session.isinitpath(file_path) or (is_configured and not file_path.name.startswith(".")):
        _require_our_package()
        from harness.pytest_plugin.files import ScenarioCollector

        return [ScenarioCollector.from_parent(parent, path=file_path)]
    return collectors


@pytest.fixture
def crash_harness(request: pytest.FixtureRequest) -> Iterator["Sessions"]:
    """Provide a function that takes the app's command and returns a `harness.Session`, which ends with the test."""
    _require_our_package()
    from harness.pytest_plugin.fixture import Sessions

    with ExitStack() as stack:
        request.node.stash[_SESSIONS] = stack
        yield Sessions(request, stack)


@contextmanager
def _ending_sessions(item: pytest.Item, *, always: bool) -> Iterator[None]:
    """End the test's sessions if the block raises. With `always`, also end them if it does not."""
    try:
        yield
    except BaseException:
        with item.stash.get(_SESSIONS, ExitStack()):
            raise
    if always and _SESSIONS in item.stash:
        item.stash[_SESSIONS].close()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    with _ending_sessions(item, always=False):
        yield


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """End the test's sessions before its call phase ends. In teardown, the test would already be shown as passed."""
    with _ending_sessions(item, always=True):
        yield


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show only the user's own frames in a failure's traceback, and never let `xfail` accept an UNKNOWN."""
    outcome, raised = sys.modules.get("harness.api.outcome"), call.excinfo
    if not (outcome and raised and raised.errisinstance(outcome.NotPassed)):
        return (yield)
    if theirs := _without_machinery(raised.tb):
        call.excinfo = pytest.ExceptionInfo.from_exception(raised.value.with_traceback(theirs))
    report = yield
    if not theirs:  # The failure was found when the session ended, after the test's last line.
        report.longrepr = str(raised.value)
    if raised.errisinstance(outcome.ScenarioUnknown):  # UNKNOWN is not the failure that an `xfail` mark expects.
        report.outcome = "failed"
        vars(report).pop("wasxfail", None)
    return report


def _without_machinery(entry: TracebackType | None) -> TracebackType | None:
    """Return a copy of the traceback without the frames of the harness and of pytest."""
    if not entry:
        return None
    rest = _without_machinery(entry.tb_next)
    if entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _MACHINERY:
        return rest
    return TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
