"""The report: one HTML page that needs no other file, no network and no script."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from driftrec import __version__
from driftrec.evaluation.report.sections import claims_of, sections_of
from driftrec.evaluation.result import Evaluation

__all__ = ["page"]


def page(result: Evaluation) -> str:
    """The verdict first, and then the tables and charts of each experiment."""
    # Autoescaping keeps ids and labels text. Charts are images, and hold neither.
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template, style = (
        files(__name__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css")
    )
    return environment.from_string(template).render(
        result=result,
        opening=claims_of(result) if result.parts else [],
        sections=sections_of(result.parts or {"": result}),
        style=style,
        version=__version__,
    )
