"""Turning results into the sections of a page, while their notes are gathered into one."""

from collections.abc import Callable
from typing import Any

from jaxfa.display.cells import Style
from jaxfa.display.markup import as_html
from jaxfa.display.report import Report
from jaxfa.errors import InputError
from jaxfa.inference.fit import ModelFit
from jaxfa.plot.canvas import groups_of
from jaxfa.reporting import citations, methods, page

EXPLANATIONS = ("Bartlett's test", "The t test", "The rules disagree")  # notes that call for nothing stay in place
ABOUT_ROWS = ("Farthest rows", "Most influential")  # a page gets passed on, and row labels may name people


class Writer:
    def __init__(self, style: Style) -> None:
        self.style, self.notes = style, list[str]()

    def tried(self, name: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """A part that does not apply to this fit leaves a note, and not a hole in the rest."""
        try:
            return function(*arguments, **options)
        except InputError as error:
            self.notes.append(f"There is no account of {name}. {error}")
            return None

    def shown(self, part: Report | None, *, data: bool = False) -> str:
        if part is None:
            return page.paragraph("Not available: see what needs attention.")
        explanations = tuple(note for note in part.notes if note.startswith(EXPLANATIONS))
        self.notes += [note for note in part.notes if note not in explanations]
        facts = {name: fact for name, fact in part.facts.items() if data or name != "Data"}
        tables = {caption: cells for caption, cells in part.tables.items() if not caption.startswith(ABOUT_ROWS)}
        return as_html(Report("", facts, tables, explanations))

    def by_group(self, fit: ModelFit, write: Callable[[ModelFit], str]) -> str:
        """What `write` makes of the fit, or of each of its groups. A note that not all of them have names its own."""
        if not (groups := groups_of(fit)):
            return write(fit)
        earlier, parts, owners = self.notes, [], dict[str, list[str]]()
        for label, own in groups.items():
            self.notes = []
            parts.append(page.subsection(f"Group: {label}", write(own)))
            for note in dict.fromkeys(self.notes):
                owners.setdefault(note, []).append(str(label))
        self.notes = earlier + [
            note if len(labels) == len(groups) else f"In {', '.join(labels)}: {note}" for note, labels in owners.items()
        ]
        return "\n".join(parts)

    def ended(self, title: str, lead: str, sections: dict[str, str], sentences: list[str], call: str) -> str:
        """The page, with what needs attention and the methods after these sections."""
        notes = list(dict.fromkeys(self.notes))
        sections["What needs attention"] = page.bullets(notes) if notes else page.paragraph("Nothing was flagged.")
        text, references = citations.cited(methods.paragraph(sentences))
        sections["Methods"] = page.paragraph(text) + page.subsection("References", page.bullets(references))
        sections["Methods"] += page.subsection("To make this page again", page.code(call))
        if notes:
            lead += f" {len(notes)} {'points need' if len(notes) > 1 else 'point needs'} attention."
        return page.page(title, lead, sections)
