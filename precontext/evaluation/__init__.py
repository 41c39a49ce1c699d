"""Golden sets: questions, each with facts that must or must not be in its prompt."""

from precontext.evaluation.reports import Comparison, Outcome, Problem, Report
from precontext.evaluation.running import evaluate

__all__ = ["Comparison", "Outcome", "Problem", "Report", "evaluate"]
