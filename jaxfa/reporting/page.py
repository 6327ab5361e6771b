"""Laying out a self-contained page."""

import base64
import html
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import matplotlib

from jaxfa.display.markup import escaped
from jaxfa.plot.canvas import Unsized

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"  # no script runs, and nothing is fetched
LEAST_SCALE = 0.5  # a figure scrolls rather than shrink until its type cannot be read


def page(title: str, lead: str, sections: dict[str, str]) -> str:
    """The sections are HTML already, and all else is text."""
    style = (files(__package__) / "page.css").read_text(encoding="utf-8")
    links = "".join(f'<a href="#part{number}">{escaped(name)}</a>' for number, name in enumerate(sections))
    body = "\n".join(
        f'<section id="part{number}"><h2>{escaped(name)}</h2>\n{content}\n</section>'
        for number, (name, content) in enumerate(sections.items())
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{escaped(title)}</title>
<style>{style}</style>
</head>
<body>
<header><h1>{escaped(title)}</h1>{paragraph(lead)}<nav>{links}</nav></header>
<main>
{body}
</main>
</body>
</html>
"""


def paragraph(text: str) -> str:
    return f"<p>{escaped(text)}</p>"


def subsection(title: str, content: str) -> str:
    return f"<h3>{escaped(title)}</h3>{content}"


def bullets(texts: list[str]) -> str:
    return "<ul>{}</ul>".format("".join(f"<li>{escaped(text)}</li>" for text in texts))


def code(text: str) -> str:
    return f"<pre><code>{html.escape(text)}</code></pre>"


def figure(caption: str, draw: Callable[..., Any], result: Any, **options: Any) -> str:
    """As an image, in which nothing can run. Its text stays text, so the browser finds a font for any script."""
    sheet, drawing = Unsized(layout="constrained"), io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "text.usetex": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(result, ax=sheet.add_subplot(), **options)
        sheet.savefig(drawing, format="svg", dpi=150, metadata={"Date": None})
    source, least = base64.b64encode(drawing.getvalue()).decode(), LEAST_SCALE * sheet.get_figwidth()
    image = f'<img alt="{escaped(caption)}" style="min-width: {least:.1f}in" src="data:image/svg+xml;base64,{source}">'
    return f'<figure><figcaption>{escaped(caption)}</figcaption><div tabindex="0">{image}</div></figure>'
