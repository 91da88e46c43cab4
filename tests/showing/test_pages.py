import json

import numpy as np
import pytest

import pusu
from pusu.analysis.effects import effects, sample_of
from pusu.analysis.profiles import profiles
from pusu.io.memory import open_data
from pusu.io.source import ReadOptions
from pusu.render.report import report
from pusu.schema.match import labelled_rows

A4_TEXT_WIDTH = 688  # pixels


def sampled(model, table):
    return sample_of(labelled_rows(model.plan, open_data(table, ReadOptions(), False), None, None))


def report_of(model, table):
    return report(model.scorer, model.evaluate(table), sampled(model, table), "m", "d")


def with_classes(count, rows=900):
    """A table with long names, whose classes are harder to tell the later they come."""
    random = np.random.default_rng(0)
    true = np.arange(rows) % count
    seen = np.where(random.random(rows) < 0.1 + 0.6 * true / count, random.integers(0, count, rows), true)
    return {
        "amount_of_the_transfer_in_euros": (seen * 1000 + random.normal(0, 900, rows)).round(2),
        "channel": [f"branch-or-telephone-{code % 5}" for code in seen],
        "message": [f"送餐太慢了 word{code} https://example.com/{'x' * 70}" for code in seen],
        "label": [f"balance_not_updated_after_deposit_{code:02}" for code in true],
    }


@pytest.fixture(scope="module")
def reports():
    """By the number of classes."""
    tables = {count: with_classes(count) for count in (2, 4, 10, 30)}
    options = {"plain": True, "columns": {"message": "multinomial"}}
    return {count: report_of(pusu.train(own, "label", **options), own) for count, own in tables.items()}


def test_a_report_is_legible_on_any_screen(any_screen, reports, flaws):
    for html in reports.values():
        any_screen.set_content(html)
        any_screen.locator("details").evaluate_all("all => all.forEach(own => own.open = true)")
        assert flaws(any_screen) == []


def test_a_plain_table_of_figures_fits_any_screen(any_screen, reports, flaws):
    titles = ("threshold", "rows flagged", "caught", "missed", "false alarms", "precision", "cost")
    head, row = "".join(f"<th>{title}</th>" for title in titles), "<td>12,345</td>" * len(titles)
    table = f"<section><table><thead><tr>{head}</tr></thead><tbody><tr>{row}</tr></tbody></table></section>"
    any_screen.set_content(reports[2].replace("</main>", f"{table}</main>"))
    assert flaws(any_screen) == []


def test_a_report_follows_a_dark_theme_but_not_on_paper(page, reports):
    page.set_content(reports[2])
    shades = []
    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=scheme)
        shades.append(page.locator("section").first.evaluate("own => getComputedStyle(own).backgroundColor"))
    assert shades[0] == shades[2] == "rgb(255, 255, 255)" != shades[1]


def test_the_check_of_legibility_notices_flaws(page, flaws):
    page.set_content('<main><p style="color: #999">pale</p><p style="margin-left: 200vw">far</p></main>')
    assert {"faint: pale", "cut off: far"} <= set(flaws(page))


def test_a_long_table_counts_its_rows_and_puts_the_weakest_first(page, reports):
    page.set_content(reports[30])
    rows = page.locator(".classes tbody tr:visible")
    assert rows.count() == 12
    page.locator(".classes + details").get_by_text("12 of 30 classes").click()
    scores = [float(text) for text in rows.locator("td:last-child").all_inner_texts()]
    assert len(scores) == 30 and scores == sorted(scores) and scores[0] < scores[-1]


def test_print_shows_every_row_within_the_paper(page, reports, flaws):
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    for count, html in reports.items():
        page.set_content(html)
        assert page.locator(".classes tbody tr:visible").count() == count
        hidden = page.locator("tbody tr:not(:visible)").count()
        assert hidden == page.locator(".narrow-only tbody tr").count()  # which stands in for the matrix
        assert flaws(page) == []


def colours_by_class(page):
    pairs = page.locator(".tag").evaluate_all(
        "all => all.map(own => [own.textContent, getComputedStyle(own, '::before').backgroundColor])"
    )
    return set(map(tuple, pairs))


def test_each_class_has_one_colour_in_reports_and_explanations(page, reports):
    page.set_content(reports[30])
    in_report = colours_by_class(page)
    assert len(in_report) == len(dict(in_report)) == len(set(dict(in_report).values())) == 30
    model = pusu.train(with_classes(30), "label", plain=True)
    for amount in (0, 25_000):
        page.set_content(model.explain({"amount_of_the_transfer_in_euros": amount})._repr_html_())
        assert set() < colours_by_class(page) < in_report


def test_the_columns_plots_share_a_scale_and_the_terms_are_explained(page, customers):
    table = customers(800)
    page.set_content(report_of(pusu.train(table, "label", plain=True), table))
    ticks = {
        name: page.locator("figure", has=page.locator("figcaption", has_text=name))
        .locator(f"[id^={axis}tick] text")
        .all_text_contents()
        for name, axis in (("age", "y"), ("plan", "x"), ("region", "x"))
    }
    assert ticks["age"] == ticks["plan"] == ticks["region"] != []
    for meaning in ("The prior is how likely", "Log odds measure evidence"):
        assert meaning in page.inner_text("main")


def test_columns_are_ranked_by_their_effect_on_real_rows():
    """Being a twin is certain evidence, but of few rows. A code knows only the rows that were learned."""
    rows = np.arange(1000)
    label = rows % 2
    table = {
        "twin": np.where(rows < 12, np.where(label, "older", "younger"), "no"),
        "code": [f"c{row}" for row in rows],
        "sex": np.where((label == 1) == (rows % 10 < 8), "female", "male"),
        "label": label,
    }
    model = pusu.train(table, "label", plain=True, smoothing=0.01, columns="categorical")
    ranked = effects(model.scorer, sampled(model, table), learned=True)
    assert [own.column for own in ranked.columns][:2] == ["sex", "twin"] and not ranked.flattered
    others = table | {"label": 1 - label}
    assert effects(model.scorer, sampled(model, others), learned=True).flattered


def test_an_effect_is_the_mean_size_of_a_columns_share_of_explanations(customers):
    model, table = pusu.train(customers(800), "label"), customers(30, seed=1)
    assert model.inspect()["pairs"]
    expected = {}
    for cells in zip(*table.values(), strict=True):
        shares = {}
        for term in model.explain(dict(zip(table, cells, strict=True))).terms:
            for name in term.columns:
                shares[name] = shares.get(name, 0) + term.margin / len(term.columns)
        for name, share in shares.items():
            expected[name] = expected.get(name, 0) + abs(share) / 30
    ranked = effects(model.scorer, sampled(model, table))
    assert dict(ranked.columns + ranked.texts) == pytest.approx(expected)


def test_a_report_shows_which_columns_act_together(any_screen, flaws, entangled):
    table = entangled(900)
    table["<img src=x onerror='window.hacked=1'>"] = table.pop("first")
    any_screen.set_content(report_of(pusu.train(table, "label"), table))
    shown = any_screen.inner_text("body")
    assert "Added covariance over 2 columns, and trees over 5 columns" in shown
    assert "length × width" in shown or "width × length" in shown
    assert "unused" not in shown and "pair" not in shown.lower()
    assert not flaws(any_screen)


def test_sex_comes_first_on_the_titanic(page, public_data):
    path = str(public_data / "tables" / "titanic.parquet")
    page.set_content(report_of(pusu.train(path, "label"), path))
    assert page.locator(".effects td:first-child").all_inner_texts()[:2] == ["Sex", "Pclass"]
    assert page.locator("section:has-text('What each column says') figcaption").first.inner_text() == "Sex"


@pytest.mark.parametrize("kind", ["poisson", "multinomial", "bernoulli", "gaussian", "binned"])
def test_columns_of_any_kind_are_ranked(kind):
    random, label = np.random.default_rng(0), np.arange(600) % 2
    table = {"idle": random.poisson(1, 600), "busy": random.poisson(0.1 + 2 * label), "label": label}
    html = report_of(pusu.train(table, "label", plain=True, columns=kind), table)
    ranking = html.partition("Which columns matter")[2]
    assert ranking.index("busy") < ranking.index("idle")


def test_a_report_reads_standard_input(command, examples):
    command("train", examples / "penguins.csv", "--target", "species", "--plain", "-o", "m.pusu")
    done = command("report", "m.pusu", "-", "-o", "-", input=(examples / "penguins.csv").read_text())
    assert "judging by 344 rows of this data" in done.stdout


def test_explain_names_what_was_not_given_once(hostile, command, tmp_path):
    hostile[1].save(tmp_path / "m.pusu")
    done = command("explain", "m.pusu", "--set", "价格$=12")
    assert (done.stdout + done.stderr).count("评论") == 1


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
    html = report_of(model, table | {"label": table["label"] + 1})
    assert "Commonest confusions" in html and "of the 15 classes" in html


def test_a_columns_plot_shows_the_evidence_of_its_explanations(customers):
    model = pusu.train(customers(800), "label", simple=True)
    drawn = profiles(model.scorer, sampled(model, customers(800)))
    for name, place in (("age", 20), ("age", 140), ("plan", 0)):
        why = model.explain(dict.fromkeys(model.columns) | {name: drawn[name].values[place]})
        (term,) = [term for term in why.terms if term.columns == (name,)]
        assert drawn[name].evidence[place, 0] == pytest.approx(
            term.evidence["left"] - term.evidence["stayed"]
        )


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
