"""The one failure that the benchmark reports without a traceback."""


class BenchError(Exception):
    """A measurement could not be made. The message names the cause."""
