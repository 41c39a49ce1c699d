"""What workers store about a dataset for prompts."""

from pydantic import BaseModel


class View(BaseModel):
    text: str
    tokens: dict[str, int]
    """By the way in which they were counted."""


class Views(BaseModel):
    """Each list goes from its largest size to its smallest."""

    profiles: list[View]
    charts: list[View]
    points_json: str
    """The largest chart's points, which few requests need parsed."""
    has_series: bool
    charted: list[str]
    """The columns in the charts."""
