"""Shares a budget out among the slots that can give way."""

from collections.abc import Collection

from precontext.schemas.budget import INPUT_PERCENT_OF_WINDOW, SLOTS, Budget, SlotName
from precontext.schemas.errors import BudgetTooSmall

# A question up to this share of the total doesn't move the other slots, or the cached prefix.
_TASK_RESERVE_DIVISOR = 16


def as_budget(given: Budget | int | None, window_tokens: int | None) -> Budget:
    if isinstance(given, Budget):
        return given
    if given is not None:
        return Budget.scaled_to(given)
    if window_tokens and (total := window_tokens * INPUT_PERCENT_OF_WINDOW // 100) < Budget().total:
        return Budget.scaled_to(total)
    return Budget()


def allocate(
    budget: Budget,
    task_tokens: int,
    system_tokens: int,
    usable: Collection[SlotName],
    *,
    share_unused: bool,
) -> dict[SlotName, int]:
    """What each slot may take. The usable ones, with the task and system, never pass the total."""
    if task_tokens + system_tokens > budget.total:
        raise BudgetTooSmall(
            f"The question needs {task_tokens:,} tokens and the system prompt and tools "
            f"{system_tokens:,}, and these are never cut; the budget is {budget.total:,}. Raise it "
            f"to at least {task_tokens + system_tokens:,}, or shorten them."
        )
    reserve = max(task_tokens, min(budget.task, budget.total // _TASK_RESERVE_DIVISOR))
    room = max(0, budget.total - system_tokens - reserve)
    ceilings = {slot: getattr(budget, slot) for slot in SLOTS if slot in usable}
    wanted = sum(ceilings.values())
    if wanted > room:
        ceilings = _ration(ceilings, room)
    elif share_unused and wanted:
        ceilings = {slot: ceiling * room // wanted for slot, ceiling in ceilings.items()}
    unused = {slot: 0 if share_unused else getattr(budget, slot) for slot in SLOTS}
    never_cut: dict[SlotName, int] = {
        "task": max(budget.task, task_tokens),
        "system": max(budget.system, system_tokens),
    }
    return unused | ceilings | never_cut


def _ration(ceilings: dict[SlotName, int], room: int) -> dict[SlotName, int]:
    """Priority decides, except that every slot keeps half of its proportional share."""
    wanted = sum(ceilings.values())
    shares = {slot: ceiling * room // wanted // 2 for slot, ceiling in ceilings.items()}
    left = room - sum(shares.values())
    for slot, ceiling in ceilings.items():
        more = min(left, ceiling - shares[slot])
        shares[slot] += more
        left -= more
    return shares
