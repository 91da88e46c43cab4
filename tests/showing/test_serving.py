import httpx2
import numpy as np
import pytest
from scipy.sparse import csr_array

import pusu

ROW = {"city": "x", "age": 30}


@pytest.fixture(scope="module")
def model():
    return pusu.train({"city": list("xxzz"), "age": [20, 30, 40, 50]}, [1, 1, 2, 2], plain=True)


@pytest.fixture(scope="module")
def client(model, serve, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("served") / "m.pusu")
    address = serve(path, "--max-bytes", "5000", "--allow-host", "models.test")
    with httpx2.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client


def test_it_listens_on_loopback(client):
    assert client.base_url.host == "127.0.0.1"
    assert client.get("/health").json()["classes"] == [1, 2]


@pytest.mark.parametrize(
    "rows", [[], [ROW], [ROW, {"City": None, "age": "47", "other": []}, ROW | {"age": None}]]
)
def test_it_answers_as_the_library_does(client, model, rows):
    for path, key in (("/predict", "predictions"), ("/explain", "explanations")):
        for row, answer in zip(rows, client.post(path, json={"rows": rows}).json()[key], strict=True):
            label, shares = model.classify(row)
            assert answer["label"] == label
            assert answer["probabilities"] == pytest.approx({str(own): shares[own] for own in shares})


@pytest.mark.parametrize("path", ["/predict", "/explain"])
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not valid JSON"),
        (b"\xff", 400, "not valid JSON"),
        (b"[" * 4000, 400, "not valid JSON"),
        (b"[]", 422, '"rows"'),
        (b'{"rows": ["x"]}', 422, "rows[0] is not an object"),
        (b'{"rows": [{"city": "x", "aeg": 1}]}', 422, "lacks the column 'age'"),
        (b'{"rows": [{"city": "x", "age": 1}, {"city": "x", "age": "old"}]}', 422, "rows[1]: column 'age'"),
        (b'{"rows": [{"city": "x", "age": 1e999}]}', 422, "infinite"),
        (b'{"rows": [{"city": "x", "age": "\\ud800"}]}', 422, "not a number"),
        (b'{"rows": [{"city": {"a": 1}, "age": 1}]}', 422, "'city'"),
        (b" " * 5001, 413, "5,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_cause(client, path, body, status, cause):
    answer = client.post(path, content=body)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_a_body_of_undeclared_size_is_limited_too(client):
    assert client.post("/predict", content=iter([b" " * 3000] * 2)).status_code == 413


def test_other_sites_are_refused(client):
    def status(**headers):
        return client.post("/predict", json={"rows": [ROW]}, headers=headers).status_code

    own = f"127.0.0.1:{client.base_url.port}"
    assert status(Origin=f"http://{own}") == status(Host="localhost:1") == status(Host="Models.test") == 200
    assert (
        status(Origin="http://other.test")
        == status(Origin="null")
        == status(Origin="http://127.0.0.1:1")
        == 403
    )
    assert status(Host="other.test", Origin="http://other.test") == status(Host="localhost.other.test") == 403


def test_openapi_describes_the_models_columns(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/predict", "/explain", "/health"}
    rows = paths["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"][
        "rows"
    ]
    assert set(rows["items"]["properties"]) == {"city", "age"}


def test_openapi_has_an_example_that_works(client):
    for path in ("/predict", "/explain"):
        body = client.get("/openapi.json").json()["paths"][path]["post"]["requestBody"]
        example = body["content"]["application/json"]["example"]
        [row] = example["rows"]
        assert row["city"] in ("x", "z") and 20 <= row["age"] <= 50
        assert client.post(path, json=example).status_code == 200


def test_an_explanation_comes_as_html_if_asked(client):
    answer = client.post("/explain", json={"rows": [ROW]}, headers={"Accept": "text/html"})
    assert 'class="verdict"' in answer.text and "city = x" in answer.text


def test_a_port_in_use_is_a_users_mistake(client, model, command, tmp_path):
    model.save(tmp_path / "m.pusu")
    assert "--port" in command("serve", "m.pusu", "--port", client.base_url.port, status=2, timeout=60).stderr


def test_it_follows_the_model_file_and_outlives_a_broken_one(serve, command, tmp_path):
    path = tmp_path / "m.pusu"
    pusu.train({"text": ["win cash", "see you"], "label": ["spam", "ham"]}, "label").save(path)
    with httpx2.Client(base_url=serve(path), trust_env=False, timeout=60) as client:

        def verdict(row):
            return client.post("/predict", json={"rows": [row]}).json()["predictions"][0]["label"]

        assert verdict({"text": "win"}) == "spam"
        assert [file.name for file in tmp_path.iterdir()] == ["m.pusu"]
        (tmp_path / "more.csv").write_text("text,label\ninvoice is due,work\nthe invoice,work\n")
        command("learn", "m.pusu", "more.csv")
        assert verdict({"text": "invoice"}) == "work"
        path.write_bytes(path.read_bytes()[:-1])
        assert verdict({"text": "invoice"}) == "work"
        assert client.get("/health").json()["status"] == "stale"

        pusu.train(csr_array(np.eye(2) * 3), ["a", "b"], plain=True).save(path)
        answer = client.post("/predict", json={"rows": [{"matrix": [0, 2]}, {"matrix": "2 0"}]}).json()
        assert [own["label"] for own in answer["predictions"]] == ["b", "a"]
        assert client.post("/predict", json={"rows": [{"matrix": [1]}]}).status_code == 422
        assert client.get("/health").json()["status"] == "ok"
