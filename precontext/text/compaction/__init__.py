"""Makes a log, JSON or prose of any size fit a number of tokens. Pure."""

from precontext.text.compaction.entry import compact

__all__ = ["compact"]
