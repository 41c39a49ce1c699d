import time

import pytest
from samples import assistant, calls, result, user

from precontext import InvalidInput


def contents(pc, conversation):
    return [message["content"] for message in pc.messages(conversation)]


def recalled(pc, query, **scope):
    return [hit.text for hit in pc.search(query, **scope)]


def test_messages_come_back_as_they_were_added(pc):
    added = [
        user("只看华东区", id="1", name="李", created_at="2024-05-01T07:00:00+08:00"),
        calls("c1", id="2", reasoning_content="Think.", created_at="2024-05-01T07:00:01+08:00"),
        result("c1", id="3", created_at="2024-05-01T07:00:02+08:00"),
    ]
    pc.add_messages("chat", added)
    assert pc.messages("chat") == [message | {"pinned": False} for message in added]


def test_an_id_makes_a_repeat_harmless_and_without_one_a_message_always_appends(pc):
    for _ in range(2):
        pc.add_messages("chat", [user("once", id="1"), user("twice")])
    assert contents(pc, "chat") == ["once", "twice", "twice"]


def test_order_is_event_time_then_arrival(pc):
    pc.add_messages("chat", [user("now")])
    pc.add_messages("chat", [user(text, created_at="2023-06-01T12:00:00Z") for text in "bc"])
    pc.add_messages("chat", [user("a", created_at="2023-06-01T19:00:00+08:00")])
    assert contents(pc, "chat") == ["a", "b", "c", "now"]


def test_mixed_clocks_do_not_reorder_a_live_conversation(pc):
    pc.add_messages("chat", [user("a"), assistant("b", created_at=int(time.time()))])
    pc.add_messages("chat", [user("c", created_at=time.time() + 2), assistant("d")])
    assert contents(pc, "chat") == list("abcd")


def test_a_reply_on_its_way_does_not_bring_a_deleted_users_conversation_back(pc):
    pc.add_messages("chat", [user("I have diabetes.")], user="u1")
    pc.delete_user("u1")
    pc.add_messages("chat", [assistant("Noted, with your diabetes.")])
    assert pc.messages("chat") == []
    pc.add_messages("chat", [user("I'm back.")], user="u1")
    pc.add_messages("chat", [assistant("Hello.")])
    assert contents(pc, "chat") == ["I'm back.", "Hello."]


def test_an_edit_keeps_its_place_and_hides_the_old_text_at_once(pc):
    pc.add_messages("chat", [user("The code is walrus.", id="1"), assistant("Noted.")]).wait()
    job = pc.add_messages("chat", [user("The code is heron.", id="1")])
    assert "The code is walrus." not in recalled(pc, "walrus", conversation="chat")
    job.wait()
    assert contents(pc, "chat") == ["The code is heron.", "Noted."]
    assert recalled(pc, "code", conversation="chat", mode="keyword") == ["The code is heron."]


@pytest.mark.parametrize("owner", [None, "u1"])
@pytest.mark.parametrize("delete", ["message", "conversation"])
def test_a_deleted_message_is_gone_and_a_redelivery_brings_nothing_back(pc, owner, delete):
    message = user("The code is walrus.", id="1")
    pc.add_messages("chat", [message], user=owner).wait()
    pc.delete_message("chat", "1") if delete == "message" else pc.delete_conversation("chat")
    assert recalled(pc, "walrus", conversation="chat") == []
    pc.add_messages("chat", [message, user("New.", id="2")], user=owner).wait()
    assert contents(pc, "chat") == recalled(pc, "walrus", conversation="chat") == ["New."]


def test_a_delete_that_overtakes_its_message_still_holds(pc):
    pc.delete_message("chat", "1")
    pc.add_messages("chat", [user("Gone.", id="1"), user("Kept.")], user="u1")
    assert contents(pc, "chat") == ["Kept."]


def test_users_and_ownerless_conversations_share_nothing(pc):
    for conversation, owner in [("a", "u1"), ("b", "u1"), ("c", "u2"), ("u1", None)]:
        pc.add_messages(conversation, [user(f"secret {conversation}")], user=owner)
    pc.wait()
    assert sorted(recalled(pc, "secret", user="u1")) == ["secret a", "secret b"]
    assert recalled(pc, "secret", conversation="a") == ["secret a"]
    assert recalled(pc, "secret", conversation="u1") == ["secret u1"]
    assert pc.search("secret") == []


@pytest.mark.parametrize("owner", [None, "u1"])
def test_a_user_who_does_not_own_the_conversation_is_refused(pc, owner):
    pc.add_messages("chat", [user("Hello")], user=owner)
    for use in (
        lambda: pc.add_messages("chat", [user("Hi")], user="u2"),
        lambda: pc.assemble("Hi", conversation="chat", user="u2"),
        lambda: pc.search("Hi", conversation="chat", user="u2"),
    ):
        with pytest.raises(InvalidInput, match="'u2' can't use it"):
            use()


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([{"role": "robot", "content": "x"}], r"messages\[0\].role"),
        ([{"content": "x"}], r"messages\[0\].role: Field required"),
        ([user("fine"), {"role": "user"}], r"messages\[1\]: needs content"),
        ([user({"a": 1})], "must be a string or a list"),
        ([{"role": "tool", "content": "x"}], "needs the tool_call_id"),
        ([user("x", created_at="yesterday")], "created_at"),
        (["Hello"], "must be a dict"),
        (user("not in a list"), "valid list"),
    ],
)
def test_bad_messages_are_refused_whole_with_the_cause(pc, messages, message):
    with pytest.raises(InvalidInput, match=message):
        pc.add_messages("chat", messages)
    assert pc.messages("chat") == []
