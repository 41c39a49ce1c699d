"""The run: rounds of operations, each struck by one to three faults."""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from string import ascii_lowercase

from benchmarks.faults.checking import problems_of
from benchmarks.faults.injecting import Injector
from benchmarks.faults.tenant import Tenant
from precontext import JobFailed
from precontext.settings import Settings

_SETTLING_SECONDS = 300


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    recovery_seconds: defaultdict[str, list[float]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """For each fault that struck: of its whole round."""
    problems: list[str] = field(default_factory=list)


def new_tenants(settings: Settings, count: int, seed: int) -> list[Tenant]:
    return [Tenant(settings, f"n{letter}", seed) for letter in ascii_lowercase[:count]]


def run(
    settings: Settings, operations: int, faults: int, *, namespaces: int, rate: float, seed: int
) -> Report:
    """`settings` must be those of an embedded stack that nothing else uses."""
    tenants, report = new_tenants(settings, namespaces, seed), Report()
    injector = Injector(settings, tenants, seed)
    rounds = _rounds(list(injector.faults), faults, random.Random(seed))
    each = -(-operations // (len(rounds) * namespaces))
    with ThreadPoolExecutor(namespaces) as pool:
        for names in rounds:
            working = [pool.submit(tenant.operate, each, rate / namespaces) for tenant in tenants]
            seconds = injector.strike(names, after_seconds=each * namespaces / rate / 5)
            for name in names:
                report.recovery_seconds[name].append(seconds)
            for future in working:
                future.result()
    report.problems = settle_and_check(tenants)
    report.counts = sum((tenant.counts for tenant in tenants), Counter())
    report.counts["reads with Redis and all workers down"] = injector.reads_in_the_dark
    return report


def settle_and_check(tenants: list[Tenant]) -> list[str]:
    for tenant in tenants:
        try:
            tenant.settle(_SETTLING_SECONDS)
        except JobFailed as error:
            tenant.problems.append(str(error))
    return [problem for tenant in tenants for problem in problems_of(tenant)]


def _rounds(kinds: list[str], faults: int, chance: random.Random) -> list[list[str]]:
    """Every kind comes once before any comes again."""
    dealt = [name for _ in range(faults) for name in chance.sample(kinds, len(kinds))][:faults]
    rounds = []
    while dealt:
        size = chance.randint(1, 3)
        rounds.append(dealt[:size])
        del dealt[:size]
    return rounds or [[]]
