"""How many tokens a prompt, and each of its slots, may take."""

from dataclasses import dataclass, fields
from typing import Literal, Self, get_args

from precontext.schemas.errors import InvalidInput
from precontext.schemas.models import families_with_windows, profile_of

SlotName = Literal["task", "system", "memory", "recall", "history", "tool"]
SLOTS: tuple[SlotName, ...] = get_args(SlotName)
"""In order of priority."""

Strategy = Literal["balanced", "rag-priority", "history-priority"]

INPUT_PERCENT_OF_WINDOW = 85

# Percent for system, history, recall, tool definitions and tool results.
_STRATEGIES: dict[Strategy, tuple[int, int, int, int, int]] = {
    "balanced": (8, 30, 35, 7, 20),
    "rag-priority": (5, 15, 55, 5, 20),
    "history-priority": (8, 50, 20, 7, 15),
}


@dataclass(frozen=True, slots=True)
class Budget:
    """Ceilings, in tokens. The prompt never passes `total`; a slot of 0 is left out."""

    total: int = 16_000
    task: int = 1_000
    system: int = 1_500
    memory: int = 1_000
    recall: int = 3_000
    history: int = 3_000
    tool: int = 6_500

    def __post_init__(self) -> None:
        for field in fields(self):
            tokens = getattr(self, field.name)
            if isinstance(tokens, bool) or not isinstance(tokens, int) or tokens < 0:
                raise InvalidInput(
                    f"A budget's {field.name} is a whole number of tokens, 0 or more; "
                    f"got {tokens!r}."
                )
            if tokens >= 2**63:
                raise InvalidInput(f"A budget's {field.name} is too large. Leave it out.")

    @classmethod
    def scaled_to(cls, total: int) -> Self:
        """The default ceilings, in proportion to another total."""
        total, default = cls(total=total).total, cls()
        return cls(total, *(getattr(default, slot) * total // default.total for slot in SLOTS))

    @classmethod
    def for_model(
        cls, model: str, strategy: Strategy = "balanced", max_total: int | None = None
    ) -> Self:
        """Keep 15% of the model's window for its answer, and split the rest by `strategy`."""
        if strategy not in _STRATEGIES:
            raise InvalidInput(f"Unknown strategy {strategy!r}. Use {', '.join(_STRATEGIES)}.")
        window = profile_of(model).window_tokens
        limits = [] if max_total is None else [cls(total=max_total).total]
        if window:
            limits.append(window * INPUT_PERCENT_OF_WINDOW // 100)
        if not limits:
            raise InvalidInput(
                f"The context window of {model!r} is unknown. Pass max_total, or a model of one "
                f"of these families: {', '.join(families_with_windows())}."
            )
        total, default = min(limits), cls()
        task, memory = min(default.task, total // 6), min(default.memory, total // 6)
        system, history, recall, definitions, results = (
            (total - task - memory) * percent // 100 for percent in _STRATEGIES[strategy]
        )
        return cls(total, task, system + definitions, memory, recall, history, results)
