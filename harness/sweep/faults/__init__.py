"""What can strike, a class in a file for each. The file gives the fault its name.

Loading a scenario needs these names and nothing else of the sweep, so this file imports no fault.
"""

import pkgutil

NAMES = [each.name.replace("_", "-") for each in pkgutil.iter_modules(__path__) if each.name != "base"]
