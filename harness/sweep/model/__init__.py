"""From operations to what is on the disk and what is only in memory. Pure: no I/O, no clock."""
