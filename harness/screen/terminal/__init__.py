"""What a terminal shows. Only `emulator` knows the library, which is slow to load."""
