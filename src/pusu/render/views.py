"""Models, evaluations and verdicts for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text
lazy import pyarrow as pa

from pusu.errors import plural
from pusu.render.account import named
from pusu.render.caveat import caveat
from pusu.render.columns import column_rows
from pusu.render.decisions import ranking_summary, sections
from pusu.render.joint import acting_together, joint_gain
from pusu.render.promises import promises
from pusu.render.terminal import amount, bar, heading, table, text
lazy from pusu.analysis.evaluation import Evaluation
lazy from pusu.analysis.summary import Json
lazy from pusu.model.params import Estimate
lazy from pusu.schema.columns import Label

_MOST_ROWS = 40
_MOST_ACROSS = 10  # classes that fit side by side
_MOST_PAIRS = 8
_RARE = 0.4  # a class with a smaller share of the rows


def _more(total: int, noun: str, shown: int = _MOST_ROWS) -> Iterator[RenderableType]:
    if total > shown:
        yield text(f"… and {plural(total - shown, 'more ' + noun)}; --json lists all.", "dim")


def overview_view(model: Json) -> Iterator[RenderableType]:
    smoothing = "" if model["smoothing"] is None else f", smoothing {model['smoothing']:g}"
    variance = ", sample variance" if model["variance"] == "sample" else ""
    yield text(
        f"{model['mode'].capitalize()} model of {plural(model['rows'], 'row')}{smoothing}{variance}\n", "bold"
    ).append("\n")
    classes = list(zip(model["classes"], model["class_rows"], model["priors"], strict=True))
    rows = [
        (label, amount(count), f"{prior:.1%}", bar(prior, 24)) for label, count, prior in classes[:_MOST_ROWS]
    ]
    yield table([model["target"] or "class", "rows", "prior", ""], rows, (1, 2))
    yield from _more(len(classes), "class")
    yield ""
    weighed = bool(model["weights"])
    columns = [
        [text(cell, "dim" if row.idle else "", 60) for cell in row[: 3 + weighed]]
        for row in column_rows(model, _MOST_ROWS)
    ]
    headers = ["column", "kind", "why", "own weight" if model["joint"] else "weight"]
    yield table(headers[: 3 + weighed], columns, (3,))
    yield from _more(len(model["columns"]), "column")
    for name, blocks in model["terms"].items():
        yield text(
            f"Terms in {name}: " + ", ".join(_terms(size, block) for block, size in blocks.items()) + "."
        )
    if pairs := list(dict.fromkeys(" × ".join(pair["columns"]) for pair in model["pairs"])):
        rest = f" and {len(pairs) - _MOST_PAIRS} more" if len(pairs) > _MOST_PAIRS else ""
        yield text(f"Pairs: {', '.join(pairs[:_MOST_PAIRS])}{rest}.")
    if gain := joint_gain(model):
        yield text(gain)
    if together := acting_together(model):
        yield text(f"Columns that act together: {', '.join(map(' × '.join, together))}.")
    stale = (
        f" (stale: made when the model had {plural(model['tuned_on_rows'], 'row')})" if model["stale"] else ""
    )
    if estimate := model["estimate"]:
        yield ""
        yield from _expected(estimate, stale, model["positive_is_named"])
        yield f"Always answering the commonest class: {estimate['baseline_accuracy']:.1%}."
    if model["positive_is_named"]:
        yield text(f"The positive class is {model['positive']}.")
    if threshold := model["threshold"]:
        yield text(
            f"{threshold['positive']} is predicted above probability {threshold['probability']:.6g}: at most "
            f"{100 * threshold['false_positive_rate']:g}% false positives, "
            f"and about {threshold['recall']:.1%} found"
        ).append(stale, "yellow")


def _terms(size: int, block: str) -> str:
    return plural(size, "letter n-gram" if block == "letters" else block.removesuffix("s"))


def _expected(estimate: Estimate | Json, stale: str, positive_is_named: bool = False) -> Iterator[Text]:
    for place, (rows_meant, figures) in enumerate(promises(estimate)):
        yield Text.assemble(
            text(f"Expected on {rows_meant}: "),
            (f"{figures['accuracy']:.1%} right", "bold" if place else "bold green"),
            f", log loss {figures['log_loss']:.3f}, judging by {plural(figures['rows'], 'held-out row')}",
            (stale, "yellow"),
            ".",
        )
        if figures["roc_auc"] is not None:
            ranking, top = f"  ROC AUC {figures['roc_auc']:.3f}", figures["top_tenth"]
            if top and (positive_is_named or top["share"] < _RARE):
                ranking += (
                    f"; the top tenth catches {top['recall']:.1%} of {named(top['positive'])}, "
                    f"which is {top['share']:.1%} of the rows"
                )
            yield text(f"{ranking}.")


def summary_view(model: Json) -> Iterator[RenderableType]:
    yield from overview_view(model)
    classes = model["classes"]
    for name, own in list(model["tables"].items())[:_MOST_ROWS]:
        if "mean" in own:
            yield heading(f"{name}: {model['distributions'][name]} in each class")
            rows = zip(classes[:_MOST_ROWS], own["mean"], own["deviation"], own["rows"], strict=False)
            yield table(
                ["class", "mean", "deviation", "rows"],
                [
                    (label, f"{mean:.6g}", f"{spread:.4g}", amount(count))
                    for label, mean, spread, count in rows
                ],
                (1, 2, 3),
            )
            continue
        yield heading(f"{name}: P(value | class), and the count")
        cells = [
            [
                value,
                *(
                    Text.assemble(f"{share:.3f} ", (f"({amount(count)})", "dim"))
                    for share, count in zip(shares[:_MOST_ACROSS], counts, strict=False)
                ),
            ]
            for value, shares, counts in zip(own["values"], own["probabilities"], own["counts"], strict=True)
        ]
        yield table(["", *classes[:_MOST_ACROSS]], cells, range(1, _MOST_ACROSS + 1))
        if own["more"]:
            yield text(f"… and {plural(own['more'], 'rarer value')}.", "dim")
        yield from _more(len(classes), "class", _MOST_ACROSS)
    yield from _more(len(model["tables"]), "table")
    for name, words in model["words"].items():
        yield heading(f"{name}: the most telling words")
        yield table(
            ["class", "words"],
            [
                (label, text(", ".join(own), most=400))
                for label, own in zip(classes[:_MOST_ROWS], words, strict=False)
            ],
        )


def evaluation_view(result: Evaluation) -> Iterator[RenderableType]:
    if result.flattered:
        if result.estimate:
            yield from _expected(result.estimate, " (stale)" * result.stale)
        yield Text(f"{caveat(result)}\n", "yellow")
    yield Text.assemble(
        (f"{result.accuracy:.1%} right", "" if result.flattered else "bold green"),
        f" of {plural(result.rows, 'row')}. Always answering the commonest class: "
        f"{result.baseline_accuracy:.1%}.",
    )
    ranking = "" if result.roc_auc is None else f", ROC AUC {result.roc_auc:.3f}"
    yield f"Log loss {result.log_loss:.3f}{ranking}, calibration error {result.calibration_error:.3f}."
    if summary := ranking_summary(result):
        yield text(summary)
    if result.learned is not None and not result.flattered:
        yield caveat(result)
    yield ""
    rows = [
        (own.label, amount(own.rows), *(f"{rate:.3f}" for rate in (own.precision, own.recall, own.f1)))
        for own in result.per_class
    ]
    yield table(["class", "rows", "precision", "recall", "F1"], rows[:200], range(1, 5))
    yield from _more(len(rows), "class", 200)
    labels = result.classes
    if len(labels) <= _MOST_ACROSS:
        yield heading("Confusion matrix: true class down, predicted class across")
        cells = [
            [
                label,
                *(
                    Text(amount(count), "green" if across == down else "" if count else "dim")
                    for across, count in enumerate(result.confusion[down])
                ),
            ]
            for down, label in enumerate(labels)
        ]
        yield table(["", *labels], cells, range(1, len(labels) + 1))
    else:
        yield heading("Commonest confusions (--json has them all)")
        wrong = [(true, predicted, amount(rows)) for true, predicted, rows in result.commonest_confusions()]
        yield table(["true", "predicted", "rows"], wrong, (2,))
    for section in sections(result):
        yield heading(section.title)
        yield text(section.note)
        if section.rows:
            yield table(section.headers, section.rows, range(1, len(section.headers)))


def predictions_view(rows: pa.Table, inputs: int) -> RenderableType:
    """An Arrow table whose first `inputs` columns are the user's. Those that do not fit are left out."""
    names = rows.column_names
    shares = [name for name in names[inputs:] if name.startswith("p_")]
    shown = [
        *names[: min(inputs, 4)],
        *(name for name in names[inputs:] if name not in shares or len(shares) <= 4),
    ]
    cells = [
        [
            f"{row[name]:.3f}"
            if name in shares
            else text("" if row[name] is None else row[name], "bold" if name == "predicted" else "", 50)
            for name in shown
        ]
        for row in rows.select(shown).to_pylist()
    ]
    return table(shown, cells, [place for place, name in enumerate(shown) if name in shares])


def verdict_view(label: object, probabilities: dict[Label, float]) -> RenderableType:
    likeliest = sorted(probabilities.items(), key=lambda item: -item[1])[:_MOST_ACROSS]
    rows = [
        (text(own, "bold green" if own == label else ""), f"{share:.4f}", bar(share, 30))
        for own, share in likeliest
    ]
    return table(["undecided" if label is None else label, "probability", ""], rows, (1,))
