"""The extractive summariser: what a message is worth keeping, and what a summary keeps."""

from precontext.ingestion.notes.folding import Candidate, fold
from precontext.ingestion.notes.superseding import supersedes
from precontext.ingestion.notes.taking import take_notes

__all__ = ["Candidate", "fold", "supersedes", "take_notes"]
