"""The loader that `mlflow.pyfunc` calls. Logged models name this module, so never rename it."""

from pathlib import Path
from typing import Any

import pandas as pd

from sweeps.models.model import Model


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """Each row's class if the model has a classifier, and otherwise its features, E[h|x]."""
        rows = model_input.infer_objects() if isinstance(model_input, pd.DataFrame) else model_input
        return self._model.predict(rows) if self._model.classes else self._model.transform(rows)


def _load_pyfunc(data_path: str) -> _Predictor:
    return _Predictor(Model(Path(data_path) / "model.safetensors"))
