"""A pane's data with its coloring and the arrays to draw."""

from dataclasses import dataclass, fields

from fgviewer.jobs.coloring import Coloring
from fgviewer.jobs.pane_data import PaneData
from fgviewer.jobs.render_data import RenderData
from fgviewer.state.scan import OBJECTS_COLOR


@dataclass(frozen=True, eq=False, kw_only=True)
class PaneResult(PaneData):
    coloring: Coloring | None
    color_problem: str  # why the color mode gave no coloring
    render_data: RenderData

    @classmethod
    def from_data(
        cls, data: PaneData, coloring: Coloring | None, color_problem: str, render_data: RenderData
    ) -> PaneResult:
        values = {field.name: getattr(data, field.name) for field in fields(PaneData)}
        return cls(**values, coloring=coloring, color_problem=color_problem, render_data=render_data)

    @property
    def is_split_into_objects(self) -> bool:
        """Whether the colors mark separate objects, so that one label for the whole would mislead."""
        return self.pane.color == OBJECTS_COLOR and self.coloring is not None
