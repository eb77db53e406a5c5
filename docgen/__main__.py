"""Rewrites the generated parts of docs/reference."""

from docgen.pages import PAGES, render

for page in PAGES:
    page.write_text(render(page), encoding="utf-8")
