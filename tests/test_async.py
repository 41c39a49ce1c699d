import asyncio
import inspect

import pytest
from ledger import Ledger
from samples import DOCUMENTS, user

from precontext import AsyncPrecontext, JobFailed, NotFound, Precontext, WaitTimeout


@pytest.fixture
def apc(pc):
    return AsyncPrecontext(pc.namespace, home=pc.settings.home)


@pytest.mark.parametrize("name", [name for name in dir(Precontext) if not name.startswith("_")])
def test_every_method_has_a_twin(name):
    twin = getattr(AsyncPrecontext, name)
    assert inspect.iscoroutinefunction(twin)
    assert inspect.unwrap(twin) is inspect.unwrap(getattr(Precontext, name))


def test_it_gives_what_the_library_gives(apc, pc):
    async def scenario():
        async with apc:
            job = await apc.add_documents([*DOCUMENTS, {"id": "年假", "text": "年假有十天。"}])
            await job.wait()
            assert (await job.status, await job.error) == ("done", None)
            await apc.add_messages("chat", [user("只看华东区")])
            await apc.wait()
            hits = await asyncio.gather(*(apc.search("年假") for _ in range(50)))
            context = await apc.assemble("年假有几天？", conversation="chat", read_source=True)
            call = {"id": "c1", "function": {"name": "read_source", "arguments": {"id": 1}}}
            return hits, context, call, await context.call_tool(call)

    hits, context, call, result = asyncio.run(scenario())
    expected = pc.assemble("年假有几天？", conversation="chat", read_source=True)
    assert hits == [pc.search("年假")] * 50
    assert (context.messages, context.slots) == (expected.messages, expected.slots)
    assert result == expected.call_tool(call) and not result.is_error


def test_errors_are_the_librarys(apc):
    async def scenario():
        with pytest.raises(NotFound):
            await apc.get_document("gone")
        job = await apc.add_document("broken", data=b"%PDF-1.4 cut", filename="a.pdf")
        with pytest.raises(JobFailed):
            await job.wait()

    asyncio.run(scenario())


def test_waits_hold_up_neither_the_loop_nor_other_calls(settings, spare_database):
    apc = AsyncPrecontext("a", home=settings.home, database_url=spare_database)

    async def scenario():
        job = await apc.add_document("a", "No worker serves this database.")
        waits = [asyncio.create_task(job.wait(timeout=60)) for _ in range(50)]
        with pytest.raises(WaitTimeout):
            await apc.wait(timeout=0.05)
        assert [document.status for document in await apc.list_documents()] == ["queued"]
        assert not any(wait.done() for wait in waits)
        Ledger(settings, spare_database).drain()
        await asyncio.gather(*waits)

    asyncio.run(scenario())
