"""A namespace with something of every kind, and all that a reader can see of one."""

from contextlib import suppress
from dataclasses import replace

from sample_files import docx, paragraph
from samples import assistant, calls, result, user

from precontext import JobFailed, PrecontextError

HTML = "<title>Leave</title><h1>年假</h1><p>年假有十天 &lt;b&gt;。</p><h2>Sick</h2><p>Ask HR.</p>"
SALES = "日期,地区,金额,编号\n2024-01-01,华东,12.5,007\n2024-01-02,华北,N/A,008\n"
SALES += "2024-01-03,华东,3,009\n"
LATE_ROWS = [{"日期": "2024-01-04", "地区": "华南", "金额": 4, "备注": "新"}, {}]
QUESTIONS = ("年假有几天？", "What should I cook? Mind my allergy.", "refund")
CHATS = {"chat": "u1", "旧": "u1", "anonymous": None}


def at(minute):
    return f"2024-03-01T09:{minute:02}:00+08:00"


def settle(pc):
    with suppress(JobFailed):
        pc.wait(120)


def fill(pc, wait):
    pc.add_document("faq", "# Refunds\n\nA refund takes 14 days.", metadata={"since": "2024-01-01"})
    pc.add_document("leave", HTML, format="html")
    pc.add_document("travel", data=docx(paragraph("Book trains early.")), filename="差旅.docx")
    pc.add_document("gbk", data="报销需要发票。".encode("gbk"), filename="a.txt", encoding="gbk")
    pc.add_document("broken", data=b"%PDF-1.4 cut", filename="a.pdf")
    pc.add_document("deleted", "The code word is heliotrope.")
    pc.add_messages(
        "旧", [user("I live in Paris.", id="home", created_at="2023-05-01T10:00:00Z")], user="u1"
    )
    turns = [
        user("I am allergic to peanuts.", id="allergy"),
        user("I live in Berlin.", id="home"),
        user("以后都用中文回答。", id="rule"),
        user("My name is Ada Quill.", id="name"),
        user("Always give prices in euros.", id="euros"),
        calls("c1", id="call", reasoning_content="想一想"),
        result("c1", id="result"),
        assistant("It is 18 °C.", id="answer", pinned=True),
        user("The code word is heliotrope.", id="secret"),
    ]
    pc.add_messages("chat", [m | {"created_at": at(n)} for n, m in enumerate(turns)], user="u1")
    pc.add_messages("anonymous", [user("只看华东区", id="m1", created_at=at(30))])
    pc.add_messages("emptied", [user("The code word is heliotrope.", id="m1")], user="u2")
    pc.add_messages("left", [user("The code word is heliotrope.", id="m1")], user="u3")
    pc.add_dataset("sales", data=SALES.encode("gb18030"), format="csv", timezone="Asia/Shanghai")
    pc.append_rows("sales", LATE_ROWS, batch_id="b1")
    pc.append_rows("events", [{"kind": "click", "n": 2**60}], batch_id="e1")
    pc.remember("u1", "Prefers window seats.", id="seat")
    pc.remember("u1", "The code word is heliotrope.", id="word")
    pc._submit("record_usage", model="gpt-4o", id="r1", input_tokens=900, output_tokens=20)
    wait()
    pc.delete_document("deleted")
    pc.delete_message("chat", "secret")
    pc.delete_message("emptied", "m1")
    pc.delete_user("u3")
    pc.unpin("chat", "euros")
    pc.forget("u1", "word")
    pc.forget("u1", next(each.id for each in pc.memories("u1") if "Ada" in each.text))
    wait()


def view(pc, chats=CHATS, questions=QUESTIONS):
    """Without the numbers of jobs, which differ from one database to the next."""
    documents = [pc.get_document(each.id) for each in pc.list_documents()]
    datasets = pc.list_datasets()
    ready = [each.id for each in datasets if each.rows]
    seen = {
        "documents": [replace(each, job_id=0) for each in documents],
        "datasets": datasets,
        "usage": pc.usage(),
    }
    for id in ready:
        columns = next(each.columns for each in datasets if each.id == id)
        request = {"dataset": id, "group_by": list(columns), "metrics": [{"op": "count"}]}
        seen[id] = pc.profile(id), pc.call_tool("aggregate_query", request)
        assert seen[id][1].rows
    for question in questions:
        seen[question] = [(hit.document_id, hit.text) for hit in pc.search(question)]
    for chat, owner in chats.items():
        seen["messages", chat] = pc.messages(chat)
        seen["memories", owner] = owner and pc.memories(owner)
        for question in questions:
            seen[chat, question] = _prompt(pc, question, chat, owner, ready)
    return seen


def _prompt(pc, question, chat, owner, datasets):
    try:
        context = pc.assemble(question, conversation=chat, user=owner, datasets=datasets)
    except PrecontextError as error:
        return str(error)
    return context.messages, context.tools, context.tokens
