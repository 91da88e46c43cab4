"""The HTTP routes."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from pusu import __version__
from pusu.analysis.explanation import explanation
from pusu.api import Model
from pusu.errors import PusuError
from pusu.render.html import fragment, page
from pusu.web import schema
from pusu.web.form import Form
from pusu.web.guard import SameSite, bounded_body
from pusu.web.rows import batch_of, rows_in
from pusu.web.watch import ModelFile
from pusu.wording import worded

MOST_BYTES = 2**20
# An answer has a number for each class, so a small request could otherwise ask for a huge one.
_MOST_PROBABILITIES = 1_000_000
_MOST_EXPLAINED = 100
_PAGE_HEADERS = {"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def _json(value: Any, status: int = 200) -> Response:
    # ASCII, because a request may hold half of a surrogate pair, which UTF-8 cannot.
    return Response(json.dumps(value), status, media_type="application/json")


def _predictions(model: Model, rows: list[dict[str, Any]]) -> Response:
    scorer, answers = model.scorer, []
    if rows:
        shares = scorer.predict(batch_of(model.plan, rows))
        answers = [
            {"label": scorer.labels[verdict], "probabilities": dict(zip(scorer.labels, own, strict=True))}
            for verdict, own in zip(scorer.decide(shares).tolist(), shares.tolist(), strict=True)
        ]
    return _json({"predictions": answers})


def _one_prediction(model: Model, row: dict[str, Any]) -> Response:
    """A table's row of single values takes the short cut. A batch words any complaint as a request's."""
    is_table = not (model.plan.one_text or model.plan.reads_matrix)
    if is_table and {list, dict}.isdisjoint(map(type, row.values())):
        with suppress(PusuError):
            return _json({"predictions": [model.classify(row)._asdict()]})
    return _predictions(model, [row])


def _explanations(model: Model, rows: list[dict[str, Any]], as_html: bool) -> Response:
    whys = [explanation(model.scorer, batch_of(model.plan, [row], place)) for place, row in enumerate(rows)]
    if as_html:
        return HTMLResponse("".join(fragment("explanation", why) for why in whys), headers=_PAGE_HEADERS)
    return _json({"explanations": [why.as_dict() for why in whys]})


def application(path: str, hosts: Iterable[str] = (), most_bytes: int = MOST_BYTES) -> FastAPI:
    """An ASGI application that serves a model file. `hosts` are names it answers to, besides localhost."""
    file, form_of = ModelFile(path), lru_cache(1)(Form)
    # FastAPI's own pages load scripts from the internet, and its document would not follow the model.
    app = FastAPI(openapi_url=None)
    app.add_middleware(SameSite, names=hosts)

    @app.exception_handler(PusuError)
    async def refuse(_: Request, error: PusuError) -> Response:
        return _json({"detail": worded(error.message, "http")}, 422)

    @app.exception_handler(ClientDisconnect)
    async def give_up(_: Request, error: ClientDisconnect) -> Response:
        return _json({"detail": "The request was cut short."}, 422)

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        """Each row's verdict, and each class's probability."""
        body, model = await bounded_body(request, most_bytes), await file.current()
        rows = rows_in(body, _MOST_PROBABILITIES // len(model.scorer.labels))
        if len(rows) != 1:
            return await run_in_threadpool(_predictions, model, rows)
        # One row takes less time than handing it to a thread would.
        if model.plan.one_text and isinstance(text := rows[0].get(model.plan.texts[0].name), str):
            return _json({"predictions": [model.classify(text)._asdict()]})
        return _one_prediction(model, rows[0])

    @app.post("/explain")
    async def explain(request: Request) -> Response:
        """Each row's verdict, with the terms that add up to it. HTML, if that is all the client accepts."""
        body, model = await bounded_body(request, most_bytes), await file.current()
        as_html = request.headers.get("accept") == "text/html"
        return await run_in_threadpool(_explanations, model, rows_in(body, _MOST_EXPLAINED), as_html)

    @app.get("/health")
    async def health() -> Response:
        """The model being served. The status is "stale" if its file has since become unreadable."""
        model = await file.current()
        state = {"status": "stale", "detail": file.fault} if file.fault else {"status": "ok"}
        return _json(state | {"rows": model.rows, "classes": model.classes, "columns": model.columns})

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        document = get_openapi(title="pusu", version=__version__, routes=app.routes)
        return _json(await run_in_threadpool(schema.described, document, await file.current()))

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        model, edition = await file.current(), file.edition
        form = await run_in_threadpool(form_of, model)
        html = page("page.html", name=os.path.basename(path), form=form, edition=edition)
        return HTMLResponse(html, headers=_PAGE_HEADERS)

    @app.post("/form", include_in_schema=False)
    async def answer(request: Request) -> Response:
        """What the page shows for one row, and the state of the model that answered."""
        typed = next(iter(rows_in(await bounded_body(request, most_bytes), 1)), {})
        model, state = await file.current(), {"edition": file.edition, "fault": file.fault}
        shown = await run_in_threadpool(lambda: form_of(model).answer(typed))
        return _json(shown._asdict() | state)

    @app.get("/page.js", include_in_schema=False)
    async def script() -> Response:
        return Response(page("page.js"), media_type="text/javascript", headers=_PAGE_HEADERS)

    return app
