"""From scores to probabilities and a verdict, and the query that holds it all."""

import numpy as np

from pusu.distributions.log_scores import NO_ZEROS
from pusu.distributions.posterior import TINY
from pusu.errors import PusuError, listing
from pusu.export.sql.dialects import Dialect, dialect_named
from pusu.export.sql.evidence import Evidence
from pusu.export.sql.syntax import Step, case, chain, kept, quoted, table_name
from pusu.model.scorer import TIE_SLOPE, Scorer
from pusu.schema.labels import PREDICTED, probability_columns
from pusu.wording import kind_option

_IMPOSSIBLE = -1e308  # stands for minus infinity, which not every engine can write


def to_sql(scorer: Scorer, dialect: str, table: str, prefix: str = "") -> str:
    """One SELECT of the table's columns, then those of `added_columns`."""
    sql, source = dialect_named(dialect), table_name(table)
    _require_table_model(scorer)
    evidence = Evidence(scorer, sql)
    names = [f"p{at + 1}" for at in range(len(scorer.labels))]
    steps = [*evidence.steps(), *_scores(sql, evidence, names), *_softmax(sql, names)]
    steps.append({"verdict": _verdict(sql, scorer, names)} | kept(*names))
    if (widest := max(map(len, steps))) > sql.most_columns:
        raise PusuError(
            f"This model is too large for {sql.title}: the query needs {widest:,} working columns, and the "
            f"limit is {sql.most_columns:,}. Train on fewer columns or classes, or use DuckDB."
        )
    verdict, *probabilities = (sql.result(steps[-1], name) for name in steps[-1])
    values = [case(enumerate(_labels(sql, scorer)), of=verdict), *probabilities]
    added = dict(zip(map(quoted, added_columns(scorer, prefix)), values, strict=True))
    return sql.query(source, steps, added)


def added_columns(scorer: Scorer, prefix: str = "") -> list[str]:
    return [prefix + name for name in (PREDICTED, *probability_columns(scorer.labels))]


def _require_table_model(scorer: Scorer) -> None:
    if texts := scorer.plan.texts:
        raise PusuError(
            f"SQL cannot split text into words, and this model reads text from "
            f"{listing(column.name for column in texts)}. Train with {kind_option(texts[0].name, 'ignore')}"
            f"{', and likewise for the rest' if texts[1:] else ''}, or use `predict`."
        )
    if scorer.plan.reads_matrix:
        raise PusuError(
            "This model reads a sparse matrix, which has no columns for SQL to name. Train on a table."
        )


def _scores(sql: Dialect, evidence: Evidence, names: list[str]) -> list[Step]:
    """As `LogScores.comparable`: zero factors rule a class out, and if all are out the priors decide."""
    scores = {name: evidence.score(at) for at, name in enumerate(names)}
    if not evidence.has_zeros:
        return [scores]
    zeros = {f"{name}_zeros": evidence.zeros(at) for at, name in enumerate(names)}
    priors = np.maximum(evidence.scorer.log_prior.to_real(), _IMPOSSIBLE)
    possible = {
        name: case(
            [
                (f"fewest >= {NO_ZEROS}", sql.number(prior)),
                (f"{own} >= {sql.least(['fewest', '0'])} + {NO_ZEROS}", sql.number(_IMPOSSIBLE)),
            ],
            name,
        )
        for name, own, prior in zip(names, zeros, priors, strict=True)
    }
    return [scores | zeros, kept(*scores, *zeros) | {"fewest": sql.least(list(zeros))}, possible]


def _softmax(sql: Dialect, names: list[str]) -> list[Step]:
    return [
        kept(*names) | {"best": sql.greatest(names)},
        # In PostgreSQL, underflow is an error.
        {name: case([(f"{name} - best < -700", 0)], f"exp({name} - best)") for name in names},
        kept(*names) | {"total": chain("+", names)},
        {name: f"{name} / total" for name in names},
    ]


def _verdict(sql: Dialect, scorer: Scorer, names: list[str]) -> str:
    """The place of the class that `Scorer.decide` chooses."""
    threshold = scorer.params.threshold
    positive = scorer.cutoff.place if scorer.cutoff and len(names) > 1 else -1
    others = {at: name for at, name in enumerate(names) if at != positive}
    # Without this slope, rounding would decide exact ties.
    sloped = {at: f"{name} * {sql.number(1 - TIE_SLOPE * at)}" for at, name in others.items()}
    best = case(((value, at) for at, value in sloped.items()), of=sql.greatest(list(sloped.values())))
    if positive < 0 or threshold is None:
        return best
    tiny, rest = sql.number(TINY), chain("+", list(others.values()))
    bar = sql.number(np.clip(threshold.log_odds, _IMPOSSIBLE, -_IMPOSSIBLE))
    return case([(f"ln({names[positive]} + {tiny}) - ln({rest} + {tiny}) > {bar}", positive)], best)


def _labels(sql: Dialect, scorer: Scorer) -> list[str]:
    """They keep their type, if they all have the same."""
    kinds = set(map(type, scorer.labels))
    if kinds in ({bool}, {int}):
        return [str(label).upper() for label in scorer.labels]
    if kinds <= {int, float} and np.isfinite(np.array(scorer.labels, float)).all():
        return [sql.number(float(label)) for label in scorer.labels]
    return [sql.text(str(label)) for label in scorer.labels]
