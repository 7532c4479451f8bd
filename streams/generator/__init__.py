"""Generated reviews with the structure of real ones, for the demo, tests and benchmarks."""

from streams.generator.stream import Shift, generate

__all__ = ["Shift", "generate"]
