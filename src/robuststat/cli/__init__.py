"""The ``robuststat`` command. It reads and writes files; the statistics are the library's."""
