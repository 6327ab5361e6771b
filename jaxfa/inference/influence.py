"""Which rows or clusters move the loadings most."""

from typing import Any

import numpy as np
import pandas as pd

from jaxfa.display.cells import Style
from jaxfa.errors import whole_number
from jaxfa.inference.fit import ModelFit


class Influence:
    """For a result that knows how the loadings change without each unit."""

    fit: ModelFit
    unit: str  # a "row", a "cluster" or a "group"

    @property
    def influence(self) -> pd.Series:
        """For each row, cluster or group, the length of the change in the loadings when it is left out."""
        lengths, sample = self._change_lengths, self.fit.source.rows[0]
        labels = {"row": sample.index, "cluster": sample.design.cluster_names}.get(self.unit)
        index = pd.RangeIndex(len(lengths), name="group") if labels is None else labels
        return pd.Series(lengths, index, name="influence", copy=True)

    def influential(self, count: int = 10) -> pd.DataFrame:
        """Those whose absence moves the loadings most, each with the loading that moves most."""
        influence, count = self.influence, whole_number("count", count, 1)
        positions = np.argsort(-influence.to_numpy(), kind="stable")[: min(count, influence.count())]
        change = self._changes(positions).reshape(len(positions), -1)
        cell = np.abs(change).argmax(axis=1)
        frame = self.fit.labels.cells("loadings")[cell].to_frame(index=False).set_axis(influence.index[positions])
        frame.insert(0, "influence", influence.to_numpy()[positions])
        return frame.assign(change=change[np.arange(len(cell)), cell])

    @property
    def _change_lengths(self) -> np.ndarray:
        raise NotImplementedError

    def _changes(self, positions: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _tables(self, style: Style) -> dict[str, pd.DataFrame]:
        return {f"Most influential {self.unit}s, and the loading each moves most": style.table(self.influential(5), 1)}

    def _extras(self) -> dict[str, Any]:
        table = self.influential()
        return {"influential": table.assign(omitted=table.index.map(str)).to_dict("records")}
