"""Kill an app, relaunch it, and see what came back.

This file imports nothing, because every supervisor process and every `probe` must load it. The Python API is loaded
when one of its names is first used, and `__init__.pyi` gives the types of those names.
"""

__version__ = "0.2.0"
__all__ = ["NotPassed", "ScenarioFailed", "ScenarioUnknown", "Session", "run_file"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.api", fromlist=[name]), name)
