"""The model in a file, followed as the file is replaced."""

import asyncio
import logging
import os

from starlette.concurrency import run_in_threadpool

from pusu.api import Model, load
from pusu.errors import PusuError, printable
from pusu.wording import worded

_WARMING_CALLS = 200


class ModelFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.fault: str | None = None  # why the file now there could not be read
        self._stamp = self._look()
        self._model = _warmed(load(path))
        self.edition = _edition(self._stamp)  # of the model in use
        self._loading = asyncio.Lock()

    def _look(self) -> tuple[int, ...] | None:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    async def current(self) -> Model:
        """The model in the file. If that cannot be read, the last one that could."""
        if self._look() != self._stamp:
            async with self._loading:
                if (stamp := self._look()) != self._stamp:
                    await run_in_threadpool(self._reload, stamp)
                    self._stamp = stamp
        return self._model

    def _reload(self, stamp: tuple[int, ...] | None) -> None:
        try:
            self._model, self.fault = _warmed(load(self.path)), None
            self.edition = _edition(stamp)
        except PusuError as error:
            self.fault = worded(error.message, "http")
            logging.getLogger("pusu").warning("Still serving the earlier model. %s", printable(self.fault))


def _edition(stamp: tuple[int, ...] | None) -> str:
    """Tells one saved model from the next, even across restarts of the server."""
    return str(hash(stamp or ()))


def _warmed(model: Model) -> Model:
    """A text model turns to its compiled path after some use. That pause should not fall on a request."""
    if model.plan.one_text and model.plan.texts[0].reads == "text":
        for _ in range(_WARMING_CALLS):
            model.classify("a few words")
    return model
