"""HTML from the templates. Every value is escaped, so users' text stays text."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pusu import errors
from pusu.render import account, decisions
from pusu.render.caveat import caveat
from pusu.render.colours import colours
from pusu.render.columns import column_rows
from pusu.render.joint import acting_together, joint_gain
from pusu.render.promises import promises
from pusu.render.terminal import amount

_AFTER_UNDERSCORE = re.compile(r"(?<=_)(?=[^_])")


def _harmless(value: Any) -> Any:
    return errors.printable(value.replace("\r", "")) if type(value) is str else value


def _breakable(name: object) -> Markup:
    """A name that may wrap after its underscores, in preference to the middle of a word."""
    return Markup("<wbr>").join(_AFTER_UNDERSCORE.split(_harmless(str(name))))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pusu.render"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_harmless,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        amount=amount,
        breakable=_breakable,
        named=account.named,
        percent=account.percent,
        promises=promises,
        signed=account.signed,
        plural=errors.plural,
    )
    environment.globals.update(
        account=account.account,
        acting_together=acting_together,
        caveat=caveat,
        colours=colours,
        column_rows=column_rows,
        decisions=decisions,
        joint_gain=joint_gain,
        likeliest=account.likeliest,
        shaded=account.shaded,
        weakest_first=account.weakest_first,
        zip=zip,
    )
    return environment


def page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def fragment(part: str, value: Any, macro: str | None = None) -> str:
    """`part` is "model", "explanation" or "evaluation". `macro` names a piece of it."""
    return str(getattr(_environment().get_template(f"{part}.html").module, macro or part)(value))


def in_notebook(part: str, value: Any, macro: str | None = None) -> str:
    # Jupyter would otherwise set what lies between two dollar signs as mathematics.
    classes = "pusu tex2jax_ignore mathjax_ignore"
    return f'<style>{page("style.css")}</style><div class="{classes}">{fragment(part, value, macro)}</div>'
