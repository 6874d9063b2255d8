"""Renders the Jinja templates in assets/templates."""

import functools
from typing import TYPE_CHECKING

from .notices import printable
from .package import ASSETS

if TYPE_CHECKING:
    import jinja2


def render(template: str, **values: object) -> str:
    """Fill in a template. In HTML and SVG every value is escaped, so crawled text stays text."""
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    import jinja2  # Only the process that commits a build needs it.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS / "templates"),
        autoescape=jinja2.select_autoescape(("html", "svg")),
        undefined=jinja2.StrictUndefined,
        finalize=_spell_out_controls,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment


def _spell_out_controls(value: object) -> object:
    # What a macro returns is a subclass of str, and has been through here already.
    return printable(value) if type(value) is str else value
