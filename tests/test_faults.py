"""The fault run in short, and that its checks can fail."""

from uuid import uuid4

from benchmarks.faults.running import run, settle_and_check
from benchmarks.faults.tenant import Tenant


def test_under_every_kind_of_fault_the_artifacts_match_the_accepted_writes(running_stack):
    with running_stack(workers=2, lease_seconds=2) as settings:
        report = run(settings, operations=500, faults=6, namespaces=2, rate=40, seed=1)
    assert report.problems == []
    assert len(report.recovery_seconds) == 6
    assert report.counts["reads with Redis and all workers down"] > 0


def test_the_checks_notice_what_is_lost_doubled_or_miscounted(settings, sql):
    tenant = Tenant(settings, "".join(filter(str.isalpha, f"t{uuid4().hex}")), seed=0)
    tenant.operate(50, per_second=1_000)
    assert settle_and_check([tenant]) == []
    pc, model = tenant.pc, tenant.models[0]
    pc.delete_document(next(iter(model.documents)))
    id, conversation = next(each for each in model.conversations.items() if each[1].messages)
    pc.add_messages(id, [next(iter(conversation.messages.values())) | {"id": None}])
    pc.wait()
    query = "UPDATE precontext.scopes SET term_count = term_count + 1 WHERE namespace = %s"
    sql(f"{query} RETURNING id", pc.namespace)
    found = "\n".join(settle_and_check([tenant]))
    for expected in ("Documents: lost", "Passages: lost", f"{id}: ", "Statistics"):
        assert expected in found
