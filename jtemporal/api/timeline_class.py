"""The timeline that ``jtemporal.timeline`` returns."""

import dataclasses
import os
from typing import Any, Self, get_args

from jtemporal import data
from jtemporal.algebra import inverse
from jtemporal.chronology import assembly, rows, storage
from jtemporal.chronology.correction_files import KnownInput, as_known
from jtemporal.errors import require
from jtemporal.report import page, spreadsheet, terminal, writers
from jtemporal.report.spreadsheet import View


class Timeline(data.Timeline):
    """A ``data.Timeline`` that prints its events in time order, and draws itself in a notebook."""

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """Undoes ``to_dict``."""
        return cls(**vars(storage.from_record(record, "the timeline")))

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Self:
        """Reads a ``.json`` file that ``save`` or the command wrote, in this release or an earlier one."""
        found = storage.read_timelines(file)
        require(
            len(found) == 1, f"{file}: holds {len(found)} timelines; give each line to Timeline.from_dict"
        )
        return cls(**vars(found[0]))

    def save(
        self,
        file: str | os.PathLike[str],
        *,
        view: writers.View = "relations",
        all_mentions: bool = False,
        actor: str | None = None,
    ) -> None:
        """The ending picks the format: .html, .md, .xlsx, .json, .tml, .csv or .dot.

        Args:
            view: whether a ``.csv`` has a row for each relation or for each mention, or is for a viewer.
            all_mentions: whether each mention gets a row, where by default each main event does.
            actor: keeps the events that this name took part in.
        """
        writers.write(self, file, view, rows.Selection(all_mentions, actor))

    def main_events(self, actor: str | None = None) -> list[list[data.Mention]]:
        """In time order, each as its mentions. The first stands for it.

        Raises:
            InputError: if no event has the actor.
        """
        return [list(row.mentions) for row in rows.rows_of(self, rows.Selection(actor=actor))]

    def to_text(self, *, all_mentions: bool = False, actor: str | None = None) -> str:
        """What the command prints."""
        return terminal.render(self, rows.Selection(all_mentions, actor))

    def chronology(self) -> list[data.Mention]:
        """All mentions, in time order."""
        return assembly.in_time_order(self)

    def corrected(self, known: KnownInput, *, replace: bool = False) -> Self:
        """A copy in which these corrections hold too. No model runs.

        Args:
            known: as ``jtemporal.timeline`` takes them.
            replace: whether the corrections that it has already are withdrawn.

        Raises:
            InputError: if a correction does not fit the text, or contradicts the others.
        """
        given = as_known(known)
        given = dataclasses.replace(given, replace=given.replace or replace)
        return type(self)(**vars(assembly.corrected(self, given)))

    def to_pandas(self, view: View = "chronology") -> Any:
        """A ``DataFrame`` with a row for each event, or one for each of the ``"relations"``. Needs pandas."""
        import pandas

        require(view in get_args(View), f"the view must be relations or chronology, not {view!r}")
        columns, rows = spreadsheet.table(self, view)
        return pandas.DataFrame(rows, columns=list(columns))

    def to_networkx(self) -> Any:
        """A ``DiGraph`` of the events' ids. Needs networkx.

        Each relation is an edge from the earlier or the including event, with its fields as attributes.
        ``vague`` ones are left out.
        """
        import networkx

        graph = networkx.DiGraph(id=self.id, date=self.date)
        graph.add_nodes_from((event.id, dataclasses.asdict(event)) for event in self.chronology())
        for relation in (relation for relation in self.relations if relation.label != "vague"):
            fields = dataclasses.asdict(relation)
            ends = fields.pop("source"), fields.pop("target")
            if relation.label in ("after", "is_included"):
                ends, fields["label"] = ends[::-1], inverse(relation.label)
            graph.add_edge(*ends, **fields)
        return graph

    def __str__(self) -> str:
        return terminal.render(self)

    def _repr_html_(self) -> str:
        return page.embedded(self)
