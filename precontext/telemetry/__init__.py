"""Traces and metrics. Neither holds users' text or ids."""
