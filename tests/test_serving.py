import asyncio
import base64
import json
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import seqkit
from helpers import STARTERS, command
from seqkit.files import json_line
from seqkit.infer.scoring import held_out_records
from seqkit.serving.app import build_app
from seqkit.serving.server import serve_model
from seqkit.serving.settings import ServeSettings

PRICES = "date,close\n" + "".join(f"2020-01-{day:02},{day % 7}\n" for day in range(1, 32))


def client_of(folder, **settings):
    return TestClient(build_app(seqkit.load(folder), ServeSettings(**settings)))


def some_inputs(folder):
    model = seqkit.load(folder)
    if model.task.recipe.task == "forecasting":
        return [{"time": [f"2020-01-{day:02}" for day in range(1, 32)], "values": [day % 7 for day in range(31)]}]
    return [record[model.task.inputs[0]] for record in held_out_records(model, folder, {})[:3]]


def embedded(path):
    return {"base64": base64.b64encode(Path(path).read_bytes()).decode(), "name": "../../x"}


@pytest.mark.parametrize("name", STARTERS)
def test_each_task_answers_as_predict_does(starter, name):
    model, inputs = seqkit.load(starter(name)), some_inputs(starter(name))
    with client_of(starter(name)) as client:
        sent = list(map(embedded, inputs)) if model.task.reads_files else inputs
        found = client.post("/predict", json={"inputs": sent}).json()["predictions"]
        assert client.get("/health").json()["task"] == model.task.recipe.task
        assert {"/predict", "/upload", "/health"} == client.get("/openapi.json").json()["paths"].keys()
    expected = [json.loads(json_line(each.as_json())) for each in model.predict_detailed(inputs)]
    assert [each | {"file": 0} for each in found] == [each | {"file": 0} for each in expected]


@pytest.mark.parametrize(("name", "limit"), [("transcribe", "max_seconds"), ("caption", "max_megapixels")])
def test_files_come_as_uploads_and_never_as_paths(starter, name, limit, monkeypatch):
    path, *_ = some_inputs(starter(name))
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("scratch").absolute()))
    with client_of(starter(name)) as client:
        (answer,) = client.post("/upload", files={"files": ("a b", Path(path).read_bytes())}).json()["predictions"]
        assert [answer["text"]] == seqkit.load(starter(name)).predict([path])
        for named in (path, [path], {"base64": None, "name": path}, "http://127.0.0.1/a.wav"):
            refusal = client.post("/predict", json={"inputs": [named]})
            assert (refusal.status_code, "never as a path" in refusal.text) == (422, True)
        table = client.post("/upload", files={"files": ("list.txt", path.encode())})
        assert (table.status_code, "scratch" in table.text) == (422, False)
    with client_of(starter(name), **{limit: 1e-5}) as client:
        assert limit in client.post("/predict", json={"inputs": [embedded(path)]}).json()["detail"]
    assert not any(Path("scratch").iterdir())


def test_a_table_can_be_uploaded(starter):
    Path("prices.csv").write_text(PRICES)
    with client_of(starter("forecast")) as client:
        (answer,) = client.post("/upload", files={"files": ("prices.csv", PRICES)}).json()["predictions"]
        assert client.post("/upload", files={"files": ("prices.csv.gz", PRICES)}).status_code == 422
    assert answer["text"] == seqkit.load(starter("forecast")).predict_files("prices.csv")[0].text


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (json.dumps({"inputs": ["a" * 5000]}), 413, "Too Large"),
        (iter([b'{"inputs": ["', b"a" * 5000, b'"]}']), 413, "Too Large"),
        (json.dumps({"inputs": ["ant " * 30]}), 422, "max_characters"),
        (json.dumps({"inputs": ["ant " * 20] * 2}), 422, "max_total_characters"),
        (json.dumps({"inputs": ["ant"] * 4}), 422, "max_inputs"),
        (json.dumps({"inputs": [["ant"]]}), 422, "should be text"),
        (json.dumps({"inputs": [{"text": "ant"}]}), 422, "exactly source"),
        (json.dumps({"inputs": ["\ud800"]}), 422, "surrogate"),
        (json.dumps({"\ud800": 1}), 422, "Send"),
        (json.dumps({"inputs": "ant"}), 422, "valid list"),
        ("{", 422, "JSON"),
    ],
)
def test_a_bad_request_is_told_its_cause(trained, body, status, cause):
    with client_of(
        trained.folder, max_body_bytes=4000, max_characters=100, max_total_characters=150, max_inputs=3
    ) as client:
        answer = client.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, cause in answer.text) == (status, True)


@asynccontextmanager
async def asking(model, **settings):
    app = build_app(model, ServeSettings(**settings))
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with app.router.lifespan_context(app), httpx.AsyncClient(transport=transport, base_url="http://x") as client:
        yield lambda text: asyncio.ensure_future(client.post("/predict", json={"inputs": [text]}))


def test_waiting_requests_share_a_batch_fail_alone_and_fill_the_queue(trained):
    model, batches, may_go_on = trained.load({"max_input_length": 8}), [], threading.Event()
    predict_records = model.predict_records

    def held(records):
        batches.append(len(records))
        may_go_on.wait(60)
        if any(record["source"] == "bug" for record in records):
            raise ZeroDivisionError
        return predict_records(records)

    async def scenario():
        async with asking(model, max_queue=5) as ask:
            answers = [ask("ant bee")]
            while not batches:
                await asyncio.sleep(0.01)
            answers += [ask(text) for text in ("cat dog", "ant " * 9, "bug", "fox hen")]
            await asyncio.sleep(0.5)
            refused = await ask("one too many")
            may_go_on.set()
            return await asyncio.gather(*answers), refused

    model.predict_records = held
    answers, refused = asyncio.run(scenario())
    assert (refused.status_code, batches[:2]) == (503, [1, 4])
    assert [answer.status_code for answer in answers] == [200, 200, 422, 500, 200]
    assert [answers[at].json()["predictions"][0]["text"] for at in (1, 4)] == ["DOG CAT", "HEN FOX"]


@contextmanager
def serving(folder):
    with subprocess.Popen(
        [sys.executable, "-m", "seqkit", "serve", folder, "port=0"], stderr=subprocess.PIPE
    ) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline().decode())[0]
        finally:
            server.terminate()


def test_the_page_predicts_and_shows_text_as_text(starter, browser):
    with serving(starter("tag")) as address:
        (page := browser.new_page()).goto(address)
        page.get_by_label("tokens").fill(text := "<script>document.title=1</script> <b>猫</b>")
        page.get_by_role("button", name="Predict").click()
        page.wait_for_selector("#answer:not(:empty)")
        assert [page.inner_text("#answer")] == seqkit.load(starter("tag")).predict([text])
        assert (page.title(), page.locator("b").count()) == ("seqkit: tagging", 0)
        status, _, message = command("serve", starter("tag"), f"port={address.rpartition(':')[2]}")
        assert (status, "Set host or port" in message) == (2, True)


def test_the_page_uploads_and_shows_a_refusal(starter, browser):
    with serving(starter("forecast")) as address:
        (page := browser.new_page()).goto(address)
        for content, shown, text in ((PRICES, "#answer", "2020-02-01,"), ("a,b", "#problem", "no rows with a date")):
            page.set_input_files("input", {"name": "a.csv", "mimeType": "text/csv", "buffer": content.encode()})
            page.get_by_role("button", name="Predict").click()
            expect(page.locator(shown)).to_contain_text(text, timeout=30_000)


def test_a_language_model_that_does_not_fit_stops_the_start(starter, trained):
    with pytest.raises(seqkit.UserError, match="needs this model's tokeniser"):
        serve_model(trained.folder, {"search.lm": starter("generate"), "port": 0})
