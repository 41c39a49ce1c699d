# ruff: noqa: F811
"""The inspector's calls, and its page in Chromium, against the real stack."""

import math
import os
import re
import shutil
from datetime import datetime, timedelta
from importlib.resources import files
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright
from samples import user
from serving import service  # noqa: F401

from precontext import JobFailed
from precontext.server.inspector.routes import OPERATIONS, PREFIX
from precontext.storage import keys

HTML = '<img src=x onerror="window.ran=1"><b>粗</b>'
QUESTION = "Is the battery still under warranty?"
RULE = "Tandems may be parked only in the yard behind the bakery."
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def shop(new_client):
    pc = new_client()
    samples = files("precontext.cli") / "samples"
    for name in ("service-handbook.md", "staff-handbook-zh.md"):
        pc.add_document(name, (samples / name).read_text("utf-8"))
    pc.add_documents([{"id": id, "title": "Parking", "text": RULE} for id in ("rule", "copy")])
    pc.add_document(HTML, f"Unicycles cost 90 euros. {HTML}", title=HTML, format="text")
    turns = [user(f"第{number}个问题是关于订单{number}的。") for number in range(40)]
    pc.add_messages(HTML, [user(f"只看华东区 {HTML}", pinned=True), *turns, user(HTML)], user=HTML)
    pc.remember(HTML, f"Rides a unicycle. {HTML}")
    start = datetime.fromisoformat("2026-03-01T00:00+08:00")
    rows = [
        {"time": start + timedelta(hours=hour), HTML: math.sin(hour / 9) + 50 * (hour == 700)}
        for hour in range(1_000)
    ]
    pc.add_dataset(HTML, rows=rows)
    pc.add_dataset("names", rows=[{"name": "Ada"}])
    pc.wait()
    return pc


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, service):
    """Fails its test on a script error, a breach of the policy or a request to another host."""
    faults = []
    expect.set_options(timeout=30_000)
    with browser.new_context(base_url=service.url) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.on("request", lambda sent: sent.url.startswith(service.url) or faults.append(sent))
        page.goto("/")
        yield page
    assert faults == []


def enter(page, key):
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.insert_text(key)
    page.keyboard.press("Enter")


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def assert_shown_as_text(page, *places):
    for place in places:
        expect(place).to_contain_text(HTML)
    assert page.locator("main img").count() == 0
    assert page.evaluate("window.ran") is None


def explained(service, pc, **arguments):
    with service.http(pc, read_only=True) as api:
        answer = api.post(PREFIX + "prompt", json=arguments)
    assert answer.is_success, answer.text
    return answer.json()


def fates(answer):
    return [each["fate"] for each in answer["candidates"]]


def test_the_page_needs_no_key_and_every_call_does(service, shop, pc):
    with service.http() as anonymous:
        policy = anonymous.get("/").headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert anonymous.get("/inspector/..%2Froutes.py").status_code == 404
        for verb, name in [("GET", "key"), *((each.verb, each.name) for each in OPERATIONS)]:
            assert anonymous.request(verb, PREFIX + name).status_code == 401
    with service.http(pc) as stranger:
        assert stranger.get(PREFIX + "contents").json() == {"documents": 0, "conversations": []}
        for name in ("conversation", "curves"):
            assert stranger.get(PREFIX + name, params={"id": HTML}).status_code == 404
        assert stranger.post(PREFIX + "prompt", json={"budget": 5}).status_code == 422
    assert explained(service, pc, query=QUESTION, conversation=HTML)["texts"] == []


@pytest.mark.parametrize("query", [QUESTION, "去上海出差，住宿最多能报多少？"])
def test_reasons_agree_with_what_other_budgets_show(service, shop, query):
    ample = explained(service, shop, query=query)
    assert set(fates(ample)) == {"shown", "below_floor"}
    relevant = {each["text"] for each in ample["candidates"] if each["fate"] == "shown"}
    for recall in (0, 40, 90, 200):
        answer = explained(service, shop, query=query, budget={"recall": recall})
        context = answer["context"]
        prompt = context["messages"][-1]["content"]
        assert fates(answer).count("shown") == len(context["sources"])
        assert all(text in prompt for text in answer["texts"])
        for each in answer["candidates"]:
            assert (each["fate"] in ("shown", "no_room")) == (each["text"] in relevant)
            assert (each["text"] in prompt) == (each["shared"] == 1)
    assert ample["context"]["messages"] == shop.assemble(query).messages


def test_copies_merged_passages_and_skipped_searches_are_named(service, shop, new_client):
    assert fates(explained(service, shop, query="Where may tandems park?"))[:2] == ["shown", "copy"]
    assert "nothing to look for" in explained(service, shop, query="Thanks!")["not_searched"]
    pc = new_client(chunk_tokens=48, chunk_overlap_tokens=20)
    pc.add_document("rules", " ".join(f"Tandem {n} parks in bay {n + 50}." for n in range(12)))
    pc.wait()
    answer = explained(service, pc, query="In which bay does a tandem park?")
    merged = [each for each in answer["candidates"] if each["fate"] == "merged"]
    assert merged
    assert all(each["text"] in answer["texts"][each["citation"] - 1] for each in merged)


def test_a_prompt_is_explained_from_the_keyboard(page, service, shop):
    enter(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    key = service.key(shop, read_only=True)
    enter(page, key)
    expect(page.get_by_label("Question")).to_be_focused()
    page.get_by_label("Budget").fill("120")
    page.get_by_role("link", name="Prompt").focus()
    page.keyboard.press("/")
    page.keyboard.insert_text(QUESTION)
    page.keyboard.press("Enter")

    context = shop.assemble(QUESTION, budget=120)
    expect(page.locator(".budget h2")).to_have_text(f"{context.tokens} of 120 tokens")
    share = page.locator(".bar .recall").bounding_box()["width"]
    share /= page.locator(".bar").bounding_box()["width"]
    assert share == pytest.approx(context.slots["recall"].used / 120, abs=0.01)
    best = card(page, "In the prompt").locator(".piece").first
    expect(best).to_contain_text(re.compile("Batteries and motors.*score.*cosine.*BM25"))
    best.locator("summary").press("Enter")
    expect(best.locator(".text")).to_be_visible()
    reasons = card(page, "Left out").locator(".tag")
    expect(reasons).to_contain_text(["no room", "below the relevance floor"])

    page.get_by_label("Budget").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("budget")
    shop._database.write(lambda db: keys.revoke(db, key))
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_label("Key")).to_be_visible()


def test_every_view_shows_stored_html_as_text(page, service, shop):
    enter(page, service.key(shop))
    page.get_by_role("link", name="Conversations").click()
    expect(card(page, "Summary")).to_contain_text("订单")
    expect(card(page, "Messages")).to_contain_text("before the checkpoint")
    titles = ("Pins", "Memory", "Messages")
    assert_shown_as_text(page, page.locator("h1"), *(card(page, each) for each in titles))

    page.get_by_role("link", name="See its prompt").click()
    page.get_by_label("Dataset").fill(HTML)
    ask(page, "What do unicycles cost?")
    context = shop.assemble("What do unicycles cost?", conversation=HTML, datasets=[HTML])
    expect(page.locator(".prefix-end")).to_contain_text(f"{context.prefix.tokens:,} tokens")
    expect(page.locator(".prefix-end + .turn .task")).to_have_text("What do unicycles cost?")
    assert_shown_as_text(page, card(page, "In the prompt"), page.locator(".part.recall"))

    page.goto("/#datasets?" + urlencode({"id": HTML}))
    expect(card(page, "Profile")).to_contain_text(shop.profile(HTML))
    assert_shown_as_text(page, page.locator("figcaption"))
    with pytest.raises(JobFailed):  # A job that is done no longer names its subject.
        shop.add_document(f"{HTML}.pdf", data=b"%PDF-1.4 cut short", format="pdf").wait()
    page.get_by_role("link", name="Jobs").click()
    assert_shown_as_text(page, page.locator("table"))


def test_the_sampled_curve_lies_on_the_full_one(page, service, shop):
    enter(page, service.key(shop))
    page.goto("/#datasets?" + urlencode({"id": HTML}))
    page.get_by_label("Chart size").press("Home")
    (points,) = shop.chart(HTML, 300).points.values()
    expect(page.locator("circle")).to_have_count(len(points))
    full, sampled = (
        dict(pair.split(",") for pair in line.get_attribute("points").split())
        for line in page.locator("polyline").all()
    )
    assert len(full) == 1_000
    assert all(float(y) == pytest.approx(float(full[x]), abs=1) for x, y in sampled.items())
    page.get_by_role("link", name="names").click()
    expect(card(page, "Curves")).to_contain_text("needs a column of times")


def test_an_empty_namespace_says_what_to_do_and_a_failed_job_is_retried(page, service, pc, sql):
    enter(page, service.key(pc))
    for view, advice in {
        "Prompt": "precontext add",
        "Conversations": "add_messages",
        "Datasets": "add_dataset",
        "Jobs": "No jobs",
    }.items():
        page.get_by_role("link", name=view).click()
        expect(page.locator("main")).to_contain_text(advice)

    job = pc.add_document("scan", data=b"%PDF-1.4 cut short", filename="scan.pdf")
    with pytest.raises(JobFailed):
        job.wait()
    expect(page.locator(".cause")).to_contain_text("PDF")
    attempts = "SELECT attempt FROM precontext.jobs WHERE id = %s"
    before = sql(attempts, *job.ids)
    with page.expect_response("**/retry"):
        page.get_by_role("button", name="Retry").click()
    with pytest.raises(JobFailed):
        job.wait()
    assert sql(attempts, *job.ids) > before

    delay = """
        UPDATE precontext.jobs SET status = 'queued', run_at = now() + '1 day',
            created_at = now() - interval '2 hours' WHERE id = %s RETURNING id
    """
    sql(delay, *job.ids)
    expect(page.locator(".figures dd")).to_have_text(["2.0 h", "1", "0", "0"])
    sql("DELETE FROM precontext.jobs WHERE id = %s RETURNING id", *job.ids)
