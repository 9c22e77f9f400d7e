"""Works out what a terminal displays. Only `emulator` imports the emulation library, which is slow to load."""
