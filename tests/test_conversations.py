"""Long conversations: the rolling summary, pins, memory and recall of older messages."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from ledger import Ledger
from samples import assistant, calls, chatter, prose, result, text_in, user

from precontext import Budget, NotFound, count_tokens
from precontext.ingestion.rolling import ExtractiveSummariser
from precontext.storage.jobs import Kind
from precontext.workers.handlers import HANDLERS

HISTORY_ONLY = Budget(recall=0, memory=0)
BUDGET_FACT = "Our budget for the Lisbon office is 48,500 euros."


def prompt(pc, question="What next?", conversation="chat", **options):
    return text_in(pc.assemble(question, conversation=conversation, **options))


def coverage(sql, pc):
    """How many leaves each message of the namespace is in."""
    query = """
        SELECT (
            SELECT count(*) FROM precontext.summary_nodes node
            WHERE node.conversation_key = message.conversation_key AND level = 0
                AND (message.created_at, message.key) > (after_at, after_key)
                AND (message.created_at, message.key) <= (until_at, until_key)
        ) FROM precontext.messages message WHERE namespace = %s ORDER BY created_at, key
    """
    return [count for (count,) in sql(query, pc.namespace)]


@pytest.fixture(scope="module")
def long_chat(new_client):
    pc = new_client()
    opening = [user("你好"), assistant("你好！"), user("只看华东区"), assistant("好的。")]
    facts = [
        user(BUDGET_FACT),
        assistant("Which floor is it on?"),
        user("The seventh, by the river."),
    ]
    pc.add_messages("chat", [*opening, *facts, assistant("Noted."), *chatter(400)], user="u1")
    pc.wait()
    return pc


def test_an_early_constraint_and_figure_are_in_a_small_prompt_200_turns_later(long_chat):
    context = long_chat.assemble("What next?", conversation="chat", budget=HISTORY_ONLY)
    assert "只看华东区" in context.messages[0]["content"]
    assert "48,500" in context.messages[0]["content"]
    assert context.tokens == count_tokens(context.messages) < 1_500
    assert context.messages[-7:-1] == chatter(400)[-6:]
    assert not context.lag


@pytest.mark.parametrize("max_tokens", [1, 30, 120, 800])
def test_a_summary_comes_in_any_size(long_chat, max_tokens):
    summary = long_chat.summary(conversation="chat", max_tokens=max_tokens)
    assert count_tokens([user(summary)]) - 7 <= max_tokens
    assert ("只看华东区" in summary) == (max_tokens > 1)


def test_each_message_is_folded_in_once_and_the_tree_stays_small(long_chat, sql):
    counts = coverage(sql, long_chat)
    folded = sum(counts)
    assert counts == [1] * folded + [0] * (len(counts) - folded)
    assert 6 <= len(counts) - folded < 34
    levels = sql(
        "SELECT level, count(*) FROM precontext.summary_nodes WHERE namespace = %s "
        "GROUP BY 1 ORDER BY 1",
        long_chat.namespace,
    )
    assert levels[1][1] == levels[0][1] // 8


def test_older_messages_are_recalled_with_neighbours_speaker_and_date_in_order(long_chat):
    context = long_chat.assemble(
        "Which floor is the office on?", conversation="chat", budget=Budget(recall=300)
    )
    tail = context.messages[-1]["content"]
    assert "assistant: Which floor is it on?\nuser: The seventh, by the river.\n" in tail
    assert tail.count(datetime.now(UTC).date().isoformat()) >= 1
    assert context.tokens == count_tokens(context.messages)


def test_recall_never_repeats_the_window(long_chat):
    context = long_chat.assemble(chatter(400)[-2]["content"] + " Right?", conversation="chat")
    ids = [source.message_id for source in context.sources if source.kind == "message"]
    assert len(ids) == len(set(ids))
    assert context.slots["recall"].used


@pytest.mark.parametrize("question", ["Thanks!", "好的，谢谢", "ok 👍"])
def test_small_talk_recalls_nothing(long_chat, question):
    assert long_chat.assemble(question, conversation="chat").messages[-1] == user(question)


def test_a_follow_up_borrows_its_subject(pc):
    pc.add_documents(
        [
            {
                "id": "revenue",
                "text": "Revenue of the bakery was 1.2 million in 2025 and 0.9 million in 2024.",
            },
            {"id": "weather", "text": "Last year was the wettest on record."},
        ]
    )
    pc.add_messages("chat", [user("What was the bakery's revenue?"), assistant("1.2 million.")])
    pc.wait()
    context = pc.assemble("and last year?", conversation="chat")
    assert next(each.document_id for each in context.sources if each.slot == "recall") == "revenue"


def test_between_checkpoints_each_prompt_extends_the_one_before(pc):
    turns = [user("I am allergic to peanuts."), assistant("Noted."), *chatter(78)]
    previous, restarts = [], 0
    for question, answer in zip(turns[::2], turns[1::2], strict=True):
        messages = pc.assemble(
            question["content"], conversation="chat", user="u1", system="Hi"
        ).messages
        restarts += messages[: len(previous)] != previous
        previous = messages[:-1]
        pc.add_messages("chat", [question, answer], user="u1")
        pc.wait()
    assert restarts == (len(turns) - 2 - 6) // 24


def test_a_newer_statement_wins(pc):
    said = [
        user("Only look at the east region."),
        *chatter(60),
        user("Use the south region instead."),
    ]
    pc.add_messages("chat", [*said, *chatter(60, seed=1)])
    pc.wait()
    text = prompt(pc, budget=HISTORY_ONLY)
    assert text.find("east region") < text.index("south region")


def test_a_pinned_message_stays_until_it_is_unpinned(pc):
    pc.add_messages(
        "chat", [assistant("hm, ok", id="a"), user("lol", id="b", pinned=True), *chatter(70)]
    )
    pc.pin("chat", "a")
    pc.wait()
    assert "assistant: hm, ok\n" in prompt(pc, budget=Budget(history=200, recall=0))
    assert prompt(pc, "Who said hm, ok?").count("assistant: hm, ok") == 1
    pc.unpin("chat", "a")
    assert "hm, ok" not in prompt(pc, budget=HISTORY_ONLY)
    assert "user: lol\n</pinned>" in prompt(pc, budget=HISTORY_ONLY)
    with pytest.raises(NotFound, match="no message 'c'"):
        pc.pin("chat", "c")


@pytest.mark.parametrize("change", ["edit", "delete"])
def test_a_change_to_a_summarised_message_hides_its_text_at_once_and_rebuilds_one_path(
    pc, sql, change
):
    secret = user("My name is Quillon and I live in Zagreb. Always answer in Zagreb time.", id="3")
    pc.add_messages(
        "chat", [user(BUDGET_FACT), assistant("Noted."), secret, *chatter(230)], user="u1"
    )
    pc.wait()
    assert "Zagreb" in prompt(pc, budget=HISTORY_ONLY)
    versions = (
        "SELECT level, position, xmin::text FROM precontext.summary_nodes WHERE namespace = %s"
    )
    before = set(sql(versions, pc.namespace))
    if change == "edit":
        pc.add_messages("chat", [user("My name is Quillon and I live in Oslo.", id="3")])
    else:
        pc.delete_message("chat", "3")
    for _ in ("at once", "after the repair"):
        seen = [
            prompt(pc, "Where do I live?"),
            pc.summary(conversation="chat"),
            str(pc.memories("u1")),
        ]
        assert "Zagreb" not in "".join(seen)
        pc.wait()
    assert "48,500" in pc.summary(conversation="chat")
    assert ("Oslo" in pc.summary(conversation="chat")) == (change == "edit")
    assert {row[:2] for row in set(sql(versions, pc.namespace)) - before} == {(0, 0), (1, 0)}


def test_an_import_out_of_order_follows_event_time(pc, sql):
    start = datetime(2023, 3, 1, 23, 30, tzinfo=UTC)
    dated = [
        each | {"created_at": start + timedelta(days=day)} for day, each in enumerate(chatter(80))
    ]
    pc.add_messages("chat", dated[40:]).wait()
    pc.wait()
    pc.add_messages(
        "chat", [user(BUDGET_FACT, created_at="2023-03-01T07:00:00+08:00"), *dated[:40]]
    )
    pc.wait()
    assert pc.summary(conversation="chat").startswith(f"2023-03-01\nuser: {BUDGET_FACT}")
    assert set(coverage(sql, pc)[:60]) == {1}
    recalled = pc.assemble("What did we talk about on 5 March 2023?", conversation="chat").messages[
        -1
    ]
    assert f"2023-03-05 Sun\nuser: {dated[4]['content']}" in recalled["content"]


def test_a_chinese_conversation_gets_a_chinese_summary(pc):
    filler = [user("今天天气不错。"), assistant("是啊，适合出门走走。")] * 20
    pc.add_messages("chat", [user("我们的预算是三万元，月底之前必须上线。"), *filler])
    pc.wait()
    assert "预算是三万元" in pc.summary(conversation="chat")


def test_three_messages_are_searchable_and_remembered_in_another_conversation(pc):
    said = [
        user("I am allergic to peanuts.", id="1"),
        assistant("Noted."),
        user("The wifi code is 7731."),
    ]
    pc.add_messages("short", said, user="u1")
    pc.add_messages("theirs", [user("I am a pilot. The wifi code is 9904.")], user="u2")
    pc.wait()
    memory = pc.memories("u1")[-1]
    assert (memory.text, memory.conversation, memory.message_id) == (
        said[0]["content"],
        "short",
        "1",
    )
    context = pc.assemble("What is the wifi code?", conversation="new", user="u1")
    assert "peanuts" in context.messages[0]["content"]
    assert "in another conversation" in context.messages[-1]["content"]
    assert "7731" in context.messages[-1]["content"]
    assert "9904" not in text_in(context)
    assert "pilot" not in text_in(context)
    assert context.tokens == count_tokens(context.messages)
    alone = prompt(pc, "What is the wifi code?", "new", user="u1", other_conversations=False)
    assert "7731" not in alone
    assert prompt(pc, "What is the wifi code?", "new") == "What is the wifi code?"


def test_a_newer_memory_supersedes_an_older_whichever_arrives_first(pc):
    pc.add_messages(
        "b", [user("I moved to Berlin.", id="new", created_at="2025-01-01")], user="u1"
    ).wait()
    pc.add_messages("a", [user("I live in Paris.", created_at="2024-01-01")], user="u1").wait()
    assert [memory.text for memory in pc.memories("u1")] == ["I moved to Berlin."]
    pc.delete_message("b", "new")
    assert [memory.text for memory in pc.memories("u1")] == ["I live in Paris."]


@pytest.mark.parametrize(("deleted", "left"), [("2", "Berlin"), ("1", "Madrid")])
def test_a_delete_revives_only_the_statement_before(pc, deleted, left):
    for number, text in enumerate(["I live in Paris.", "I live in Berlin.", "I live in Madrid."]):
        pc.add_messages("chat", [user(text, id=number)], user="u1").wait()
    pc.delete_message("chat", deleted)
    assert [memory.text for memory in pc.memories("u1")] == [f"I live in {left}."]


def test_a_forgotten_fact_leaves_the_summary_and_stays_forgotten(pc):
    said = user("I am allergic to peanuts.", id="1")
    pc.add_messages("chat", [said, *chatter(59)], user="u1")
    pc.wait()
    pc.forget("u1", pc.memories("u1")[-1].id)
    pc.add_messages("chat", [said | {"pinned": True}])
    pc.wait()
    assert "peanuts" not in str(pc.memories("u1")) + pc.summary(conversation="chat")


def test_a_long_paste_stays_while_it_fits_and_a_large_budget_gets_more_turns(pc):
    essay = prose(125)
    pc.add_messages("chat", [user(essay), *chatter(8)[1:]])
    pc.wait()
    assert essay in prompt(pc, "Translate it all.")
    pc.add_messages("chat", chatter(100))
    pc.wait()
    assert essay not in prompt(pc, "Translate it all.", budget=HISTORY_ONLY)
    assert essay in prompt(pc, "Translate it all.", budget=100_000)


def test_a_stored_system_message_can_be_recalled_unless_it_is_the_system_prompt(pc):
    note = "Customer tier is gold."
    pc.add_messages("chat", [{"role": "system", "content": note}, *chatter(40)])
    pc.wait()
    assert f"system: {note}" in prompt(pc, "What tier is the customer?")
    assert prompt(pc, "What tier is the customer?", system=note).count(note) == 1


def test_remember_list_and_forget(pc):
    for _ in range(2):
        pc.remember("u1", "Prefers aisle seats.")
    (memory,) = pc.memories("u1")
    assert "aisle" in prompt(pc, user="u1")
    pc.forget("u2", memory.id)
    assert pc.memories("u1")
    pc.forget("u1", memory.id)
    pc.wait()
    assert pc.memories("u1") == []


def test_memories_beyond_the_standing_ones_come_when_they_match(pc):
    for fact in chatter(12):
        pc.remember("u1", fact["content"])
    pc.remember("u1", "The dog is a beagle called Biscuit.")
    pc.wait()
    budget = Budget(memory=120, recall=0)
    context = pc.assemble("What breed is my dog?", user="u1", budget=budget)
    assert "Biscuit" in context.messages[-1]["content"]
    assert context.tokens == count_tokens(context.messages)
    assert context.slots["memory"].used <= 120
    assert "Biscuit" not in prompt(pc, "What is 2 + 2?", user="u1", budget=budget)


def test_a_prompt_that_is_posted_back_does_not_become_memory_or_recall(pc):
    pc.add_document("bio", text="My name is Quillon. I live in Zagreb and I am a dentist.").wait()
    posted = pc.assemble("Who is the dentist?").messages[-1]
    assert "Zagreb" in posted["content"]
    pc.add_messages("chat", [posted], user="u1").wait()
    assert pc.memories("u1") == []
    assert [hit.text for hit in pc.search("Zagreb", user="u1")] == ["Who is the dentist?"]


def test_deleting_a_user_erases_everything_derived(pc, sql):
    pc.add_messages(
        "chat", [user("My name is Quillon. Always answer in French."), *chatter(60)], user="u1"
    )
    pc.remember("u1", "Quillon likes trains.")
    pc.wait()
    pc.delete_user("u1")
    pc.wait()
    tables = sql(
        "SELECT table_name FROM information_schema.columns "
        "WHERE table_schema = 'precontext' AND column_name = 'namespace'"
    )
    left = {
        table
        for (table,) in tables
        if sql(f"SELECT 1 FROM precontext.{table} WHERE namespace = %s", pc.namespace)
    }
    tallies = {"counters", "counter_additions"}
    assert left - tallies == {"generations", "jobs", "message_tombstones"}


def test_recent_messages_are_merged_by_id(pc):
    pc.add_messages("chat", [user("One", id="1"), assistant("Two", id="2"), user("Secret", id="3")])
    pc.delete_message("chat", "3")
    recent = [assistant("Two, edited", id="2"), user("Secret", id="3"), user("Four?", id="4")]
    expected = [user("One"), assistant("Two, edited"), user("Four?")]
    assert (
        pc.assemble("Four?", conversation="chat", recent=recent, budget=HISTORY_ONLY).messages
        == expected
    )
    assert pc.assemble(conversation="chat", recent=recent, budget=HISTORY_ONLY).messages == expected
    without_ids = [assistant("Two"), user("Five?")]
    assert pc.assemble(conversation="chat", recent=without_ids, budget=HISTORY_ONLY).messages == [
        user("One"),
        *without_ids,
    ]


def test_recent_messages_without_ids_are_aligned_wherever_they_overlap(pc):
    said = chatter(40)
    pc.add_messages("chat", said)
    pc.wait()
    expected = pc.assemble("Next?", conversation="chat", budget=HISTORY_ONLY).messages
    for recent in (said, said[-4:-1], [*said, user("Next?")]):
        assert (
            pc.assemble("Next?", conversation="chat", recent=recent, budget=HISTORY_ONLY).messages
            == expected
        )


def test_a_long_tool_loop_keeps_its_question(pc):
    loop = [message for _ in range(30) for message in (calls("same-id"), result("same-id"))]
    pc.add_messages("chat", [user("Compare the weather in thirty cities."), *loop])
    pc.wait()
    messages = pc.assemble(conversation="chat", budget=Budget(recall=0)).messages
    assert user("Compare the weather in thirty cities.") in messages[:2]
    assert [each["role"] for each in messages[-60:]] == ["assistant", "tool"] * 30


def test_a_large_tool_result_is_compacted_and_can_be_read_back_while_it_exists(pc):
    rows = json.dumps([{"order": number, "amount": number % 7} for number in range(2_000)])
    pc.add_messages(
        "chat", [user("List the orders."), calls("c"), result("c", rows, id="big")]
    ).wait()
    shown = pc.assemble(conversation="chat").messages[-1]["content"]
    assert json.loads(shown)
    assert len(shown) < len(rows) / 10
    assert pc.messages("chat")[-1]["content"] == rows

    context = pc.assemble(conversation="chat", read_source=True)
    assert 'message "big"' in context.messages[-1]["content"]
    assert context.tokens == count_tokens(context.messages, context.tools)
    call = {
        "id": "r",
        "function": {
            "name": "read_source",
            "arguments": {"message": "big", "conversation": "chat"},
        },
    }
    assert rows[:500] in context.call_tool(call).text
    assert pc.assemble("Hi", conversation="other").call_tool(call).is_error
    pc.delete_message("chat", "big")
    assert context.call_tool(call).is_error


class TestWithoutWorkers:
    @pytest.fixture
    def chat(self, settings, spare_database):
        """A summary with one fact, and 60 indexed messages that have yet to be rolled up."""
        ledger = Ledger(settings, spare_database)
        pc = ledger.client()
        pc.add_messages("chat", [user(BUDGET_FACT), *chatter(39)])
        ledger.drain()
        pc.add_messages("chat", [user("The launch code word is marzipan."), *chatter(59, seed=1)])
        claims = ledger.claim()
        ledger.finish(claims, HANDLERS[Kind.INDEX_MESSAGES](ledger.runtime, claims))
        return ledger, pc

    def test_a_summary_that_is_behind_loses_nothing_and_shows_as_lag(self, chat):
        _, pc = chat
        context = pc.assemble("What next?", conversation="chat", budget=HISTORY_ONLY)
        assert "marzipan" in text_in(context)
        assert context.lag.summary >= 60

    def test_messages_whose_indexing_failed_hold_nothing_up_and_can_be_added_again(self, chat):
        ledger, pc = chat
        lost = [user("The safe's code is 4471.", id="lost")]
        pc.add_messages("chat", lost)
        ledger.drain(index_messages=lambda runtime, claims: 1 / 0)
        pc.add_messages("chat", chatter(40))
        ledger.drain()
        assert not pc.assemble("What next?", conversation="chat").lag.summary
        pc.add_messages("chat", lost)
        ledger.drain()
        assert "4471" in pc.summary(conversation="chat")

    def test_a_failing_summariser_leaves_the_earlier_summary_and_is_retried(self, chat):
        ledger, pc = chat
        seen = []

        class Flaky(ExtractiveSummariser):
            def summarise(self, messages):
                seen.append(prompt(pc, budget=HISTORY_ONLY))
                if len(seen) == 1:
                    raise TimeoutError
                return super().summarise(messages)

        ledger.runtime = replace(ledger.runtime, conversation_summariser=Flaky())
        ledger.drain()
        assert "48,500" in seen[1]
        assert "marzipan" in seen[1]
        assert not pc.assemble("What next?", conversation="chat").lag

    @pytest.mark.parametrize("meanwhile", ["another roll-up", "a delete"])
    def test_a_roll_up_that_was_overtaken_stores_nothing(self, chat, meanwhile):
        ledger, pc = chat
        slow = ledger.claim()
        late_commit = HANDLERS[Kind.ROLL_UP](ledger.runtime, slow)
        if meanwhile == "a delete":
            pc.delete_message("chat", pc.messages("chat")[40]["id"])
        else:
            pc.add_messages("chat", chatter(30, seed=2))
            ledger.drain(besides=1)
        ledger.finish(slow, late_commit)
        ledger.drain()
        assert set(coverage(ledger.sql, pc)[:70]) == {1}
        ((folded,),) = ledger.sql("SELECT folded_count FROM precontext.conversations")
        assert folded == sum(coverage(ledger.sql, pc))
        assert ("marzipan" in pc.summary(conversation="chat", max_tokens=2_000)) == (
            meanwhile != "a delete"
        )
