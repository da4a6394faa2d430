"""What `mlflow.pyfunc` loads. Logged models name this module, so it keeps its name for ever."""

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
        """Classes, if it has a classifier. Otherwise E[h|x]."""
        rows = model_input.infer_objects() if isinstance(model_input, pd.DataFrame) else model_input
        return self._model.predict(rows) if self._model.classes else self._model.transform(rows)


def _load_pyfunc(data_path: str) -> _Predictor:
    return _Predictor(Model(Path(data_path) / "model.safetensors"))
