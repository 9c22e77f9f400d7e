"""The faults that a sweep can simulate, such as a kill or a power cut.

Each fault is one class in one module, and takes its name from that module. The name must also be listed in `FAULTS`, in
`harness/runner/loading/sweep_settings.py`, so that scenarios can be loaded without importing the sweep.
"""
