"""The served page, in a browser."""

import numpy as np
import pytest

import pusu

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

COUNTRIES = ["Mexico", *(f"Country-{number}" for number in range(40))]
LONG_PAUSE = 2000  # milliseconds; longer than the page waits for a keystroke


def people(labels=("balance_not_updated_after_cheque_or_cash_deposit", "well")):
    random, label = np.random.default_rng(0), np.arange(410) % 2
    table = {"age": 30 + 20 * label + random.integers(0, 9, 410), "country": COUNTRIES * 10}
    table |= {f"measurement_{number}": random.normal(size=410) for number in range(24)}
    table["remark"] = [("送餐太慢了 late again", "味道很好吃 thanks")[code] for code in label]
    return pusu.train(table, [labels[code] for code in label], plain=True, columns={"remark": "multinomial"})


@pytest.fixture(scope="module")
def address(serve, tmp_path_factory):
    people().save(path := tmp_path_factory.mktemp("served") / "m.pusu")
    return serve(path)


def field(page, name):
    return page.get_by_label(name, exact=True)


def remark(page, name):
    return page.locator("#" + field(page, name).get_attribute("aria-describedby"))


def with_verdict(page, address):
    page.goto(address)
    field(page, "age").fill("55")
    expect(page.locator(".label")).to_have_text("well")


def test_the_page_follows_what_is_typed(page, hostile, serve, tmp_path):
    table, model = hostile
    model.save(tmp_path / "m.pusu")
    page.goto(serve(tmp_path / "m.pusu"))
    for row in (1, 0):
        field(page, "评论").fill(table["评论"][row])
        expect(page.locator(".passage")).to_have_text(table["评论"][row])
        expect(page.locator(".label")).to_have_text(table["label"][row])
    field(page, "<b>城市</b>").fill(city := table["<b>城市</b>"][0])
    expect(page.locator("#answer")).to_contain_text(city)
    for name in ("价格$", "<b>城市</b>"):
        field(page, name).fill("<img src=x>")
        expect(remark(page, name)).to_contain_text("<img src=x>")


def test_the_page_is_legible_on_any_screen(any_screen, address, flaws):
    with_verdict(any_screen, address)
    for name, typed in {"remark": "late 太慢 好吃 zzz", "country": "Mexco", "measurement_0": "x"}.items():
        field(any_screen, name).fill(typed)
    expect(any_screen.locator("#left-out")).to_contain_text("country, measurement_0")
    for meaning in ("The prior is", "Log odds measure evidence"):
        expect(any_screen.locator("#answer")).to_contain_text(meaning)
    assert flaws(any_screen) == []


def test_there_is_no_verdict_without_evidence(page, address):
    with_verdict(page, address)
    field(page, "age").fill("")
    expect(page.locator("#status")).to_have_text(
        "No verdict yet. Fill in what you know.", use_inner_text=True
    )
    expect(page.locator("#answer")).to_be_empty()
    field(page, "remark").fill("zzz")
    expect(page.locator("#waiting")).to_contain_text("nothing typed so far is evidence")
    expect(page.locator(".verdict")).to_have_count(0)


def test_a_mistyped_number_is_marked_with_the_verdict_in_view(any_screen, address):
    page, last = any_screen, "measurement_23"
    with_verdict(page, address)
    field(page, last).fill("1o")
    expect(field(page, last)).to_have_attribute("aria-invalid", "true")
    expect(remark(page, last)).to_have_text(
        f"Column '{last}' has '1o', not a number. Correct or empty the cell."
    )
    assert page.evaluate("scrollY") > 0
    for shown in (remark(page, last), page.locator(".label"), page.locator("#left-out")):
        expect(shown).to_be_in_viewport(ratio=1)
    field(page, last).fill("1")
    expect(page.locator("#answer")).to_contain_text(f"{last} = 1")
    expect(page.locator("[aria-invalid=true], #left-out:visible")).to_have_count(0)


@pytest.mark.parametrize(
    ("name", "begun"), [("measurement_0", "+"), ("measurement_0", "1e"), ("country", "mex")]
)
def test_what_is_only_begun_is_marked_once_it_is_left(page, address, name, begun):
    with_verdict(page, address)
    with page.expect_response(lambda answer: f'"{begun}"' in (answer.request.post_data or "")):
        field(page, name).fill(begun)
    page.wait_for_timeout(LONG_PAUSE)
    assert field(page, name).get_attribute("aria-invalid") == "false"
    field(page, name).blur()
    expect(field(page, name)).to_have_attribute("aria-invalid", "true")


def test_every_value_is_offered_and_a_mistyped_one_is_marked(page, address):
    with_verdict(page, address)
    offered = field(page, "country").evaluate("own => [...own.list.options].map(option => option.value)")
    assert offered == sorted(COUNTRIES) and len(offered) == 41
    field(page, "country").fill("Mexco")
    expect(remark(page, "country")).to_have_text("'Mexco' was not seen in training. Did you mean 'Mexico'?")
    field(page, "country").fill("MEXICO")
    expect(page.locator("#answer")).to_contain_text("country = Mexico")
    expect(remark(page, "country")).to_be_hidden()


def test_a_hung_or_lost_server_makes_the_verdict_stale(page, address, flaws):
    with_verdict(page, address)
    held, verdict = [], page.locator(".verdict b")
    page.route("**/form", lambda route: held.append(route))
    field(page, "age").fill("31")
    expect(page.locator("#problem")).to_contain_text("has not answered")
    expect(verdict).to_have_css("text-decoration-line", "line-through")
    assert flaws(page) == []
    held[0].abort()
    expect(page.locator("#problem")).to_contain_text("Is pusu serve still running?")
    page.unroute("**/form")
    expect(page.locator(".label")).to_contain_text("balance")
    expect(verdict).to_have_css("text-decoration-line", "none")
    expect(page.locator("#problem")).to_be_hidden()


def test_a_damaged_or_replaced_model_is_shown_without_typing(page, serve, tmp_path):
    people().save(path := tmp_path / "m.pusu")
    with_verdict(page, serve(path))
    field(page, "country").fill("Mexico")
    path.write_bytes(path.read_bytes()[:-1])
    expect(page.locator("#damaged")).to_contain_text("from the earlier model")
    expect(page.locator("#replaced")).to_be_hidden()
    table = {"age": [20, 30, 50, 60], "town": list("aabb")}
    pusu.train(table, ["young", "young", "old", "old"], plain=True).save(path)
    expect(page.locator("#replaced")).to_be_visible()
    expect(page.locator(".label")).to_have_text("old")
    expect(page.locator("label")).to_have_text(["age", "town"])
    expect(field(page, "age")).to_have_value("55")
    expect(page.locator("header")).to_contain_text("4 rows")
    expect(page.locator("#damaged")).to_be_hidden()
