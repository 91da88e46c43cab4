"""Predictions for a Dask dataframe, whose types are Dask's and pandas' own."""

import os
from functools import partial
from typing import Any

lazy import pandas
lazy from dask.delayed import delayed

from pusu.schema.labels import PREDICTED, probability_columns


def by_partition(model: Any, method: str, frame: Any, options: dict[str, Any]) -> Any:
    """A lazy Dask series or dataframe of the model's answers. The model travels once to each worker."""
    shared = delayed(model, name=f"pusu-model-{os.urandom(8).hex()}", traverse=False)
    answers = partial(_answers, method=method, options=options)
    return frame.map_partitions(answers, shared, meta=answers(frame._meta, model))


def _answers(frame: Any, model: Any, method: str, options: dict[str, Any]) -> Any:
    answers = getattr(model, method)(frame, **options)
    if answers.ndim == 1:
        return pandas.Series(answers, frame.index, answers.dtype, PREDICTED)
    return pandas.DataFrame(answers, frame.index, probability_columns(model.classes))
