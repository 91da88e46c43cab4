import json

import numpy as np
import pytest

import pusu
from pusu.analysis.profiles import profiles
from pusu.render.report import report


@pytest.fixture
def page(browser):
    page, complaints = browser.new_page(), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda said: "422" in said.text or complaints.append(said.text))
    yield page
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, body script:not([src])").count() == 0
    assert not complaints
    page.close()


def test_the_report_works_offline_and_keeps_text_as_text(page, hostile, command, tmp_path):
    table, model = hostile
    model.save(tmp_path / "m.pusu")
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    rows[0]["label"] = rows[1]["label"]
    (tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert command("report", "m.pusu", "test.jsonl", "-o", "r.html").stderr.count("Warning") == 0
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address := (tmp_path / "r.html").as_uri())
    assert fetched == [address]
    shown = page.inner_text("main")
    for text in (*model.classes, "95.8%", "<b>城市</b>", "太难吃了 </div><script>x", "Top words"):
        assert text in shown
    assert page.locator("figure svg").count() == 5
    assert {"$\\frac{$", "北京\\u001b[31m"} <= set(page.locator("svg text").all_text_contents())


def test_the_report_does_not_overwrite_its_inputs(hostile, command, tmp_path):
    hostile[1].save(tmp_path / "m.pusu")
    (tmp_path / "test.csv").write_text("a,b\n")
    for output in ("m.pusu", "test.csv"):
        assert "also an input" in command("report", "m.pusu", "test.csv", "-o", output, status=2).stderr


def test_a_report_copes_with_many_classes_and_with_labels_never_learned():
    table = {"size": np.arange(60.0) // 3, "shade": list("abc") * 20, "label": np.arange(60) // 4}
    model = pusu.train(table, "label", plain=True, smoothing=0)
    html = report(model.scorer, model.evaluate(table | {"label": table["label"] + 1}), "m", "d")
    assert "Commonest confusions" in html and "the commonest of 15 classes" in html


def test_a_columns_plot_shows_the_evidence_of_its_explanations(customers):
    model = pusu.train(customers(800), "label")
    drawn = {own.column: own for own in profiles(model.scorer)}
    for name, place in (("age", 20), ("age", 140), ("plan", 0)):
        why = model.explain(dict.fromkeys(model.columns) | {name: drawn[name].values[place]})
        (term,) = [term for term in why.terms if term.columns == (name,)]
        assert drawn[name].evidence[place, 0] == pytest.approx(
            term.evidence["left"] - term.evidence["stayed"]
        )


def test_the_page_follows_what_is_typed(page, hostile, serve, tmp_path):
    from playwright.sync_api import expect

    table, model = hostile
    model.save(tmp_path / "m.pusu")
    page.goto(serve(tmp_path / "m.pusu"))
    expect(page.locator("#answer")).to_contain_text("no known evidence")
    for row in (1, 0):
        page.get_by_label("评论").fill(table["评论"][row])
        expect(page.locator(".passage")).to_have_text(table["评论"][row])
        expect(page.locator(".label")).to_have_text(table["label"][row])
    page.get_by_label("<b>城市</b>").fill(city := table["<b>城市</b>"][0])
    expect(page.locator("#answer")).to_contain_text(city)
    page.get_by_label("价格$").fill("cheap")
    expect(page.locator("#problem")).to_contain_text("not a number")
    page.get_by_label("价格$").fill("12")
    expect(page.locator("#problem")).to_be_hidden()


def test_notebook_displays_keep_text_as_text(page, hostile):
    table, model = hostile
    for value in (
        model,
        model.explain({name: cells[0] for name, cells in table.items()}),
        model.evaluate(table),
    ):
        page.set_content(value._repr_html_())
        assert all(label in page.inner_text(".pusu") for label in model.classes)
        assert page.locator("img, script").count() == 0
