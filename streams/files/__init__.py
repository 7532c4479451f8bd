"""The one reader of review and catalogue files: any usual layout in, events in replay order out."""

from streams.files.options import NeedsOptions, ReadOptions
from streams.files.reading import Reading, read
from streams.files.summary import Summary

__all__ = ["NeedsOptions", "ReadOptions", "Reading", "Summary", "read"]
