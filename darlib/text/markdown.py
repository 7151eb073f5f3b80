"""Markdown as HTML, without the parts of an issue form that its writer did not type."""

import re

import pyromark

_FENCE = re.compile(r"(?m)^ {0,3}(?:```+|~~~+)")
_FORM_START = re.compile(r"(?s)\s*+(?:<!--.*?-->\s*+)?### ")
_FORM_FIELD = re.compile(r"(?m)^### .*\n[ \r]*\n")
_NOT_TYPED = re.compile(r"\s*+(?:_No response_|(?:- \[[ xX]\] .*\s*+)++)\s*")


def _without_form(page: str) -> str:
    """GitHub writes each field of a form as a heading of the third level, and then the answer."""
    if not _FORM_START.match(page):
        return page
    before, *answers = _FORM_FIELD.split(page)
    typed = [answer for answer in answers if not _NOT_TYPED.fullmatch(answer)]
    return "\n".join([before, *typed]) if len(typed) < len(answers) or len(answers) > 2 else page


def to_html(page: str) -> str:
    if "### " in page:
        page = _without_form(page)
    html = pyromark.html(page)
    # A fence that is never closed would make code of all that follows it, as it does of this added line.
    if html.endswith("</pre>\n") and (fences := list(_FENCE.finditer(page))):  # noqa: SIM102
        if pyromark.html(f"{page}\n\nx").endswith("</pre>\n"):
            return pyromark.html(f"{page[: fences[-1].start()]}\n{page[fences[-1].end() :]}")
    return html
