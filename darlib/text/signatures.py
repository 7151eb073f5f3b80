"""What programs and habit add to a mail: signatures, list footers, disclaimers and notes about attachments."""

import re

import pyarrow as pa

from darlib.columns import where_found

_REST_OF_PARAGRAPH = r".*+(?:\n[ \t]*+\S.*+){0,12}+"
_REST_OF_NOTE = r""".*+(?:\n(?:(?:an )?e?mail to |Groups )?["<]?(?:http|\S+@|\[email\]|[^\n]{0,60}" group\.).*+)*+"""
_NOTES = {
    r"\[\[alternative \w+ version deleted\]\]": "",
    r"\[Non-text portions of this message have been removed\]": "",
    r"-{5,} ?(?:next part|n\S+chster Teil|section suivante|pr\S+xima parte|parte successiva) ?-{5,}": "",
    r"(?:An?|Ein\w*|Une?|Se ha) [^\n]{0,70}(?:scrubbed|abgetrennt|nettoyée?|borrado[^\n]{0,40}) ?\.\.\.": (
        r"(?:\n(?:\w+[^\n:]{0,20}:.*+|[ \t].*+)){0,8}"
    ),
    r"(?:Sent (?:from|with|using|via) (?:my |the |[A-Z])|Get Outlook for|Von meinem \w+ gesendet"
    r"|Envoy. (?:de|depuis) mon|Enviado (?:desde mi|do meu))": (
        r"(?!.*\b(?:I|it|is|was|but|not|and|works?|fails?)\b).{0,100}+(?=\n|\Z)"
    ),
    r"This e-?mail has been checked for viruses": _REST_OF_NOTE,
    r"-----BEGIN PGP SIGNED MESSAGE-----": r"(?:\nHash:.*+)?",
    r"-----BEGIN PGP SIGNATURE-----": r"(?:\n[^-\n]*+){0,40}\n-----END PGP SIGNATURE-----",
    r"\[?(?:CAUTION|WARNING|EXTERNAL)\W{1,3}This (?:e-?mail|message) (?:originated|is|came|was sent) from": ".*+",
    r"You received this message because you are subscribed": _REST_OF_NOTE,
    r"To (?:unsubscribe from this (?:group|list|topic)[^\n]{0,70}send|view this discussion (?:on the web )?visit)": (
        _REST_OF_NOTE
    ),
    r"For more options, visit (?:this group at|https://groups)": _REST_OF_NOTE,
    r"To post to this group, send e": _REST_OF_NOTE,
    r"(?:Your use of )?Yahoo! Groups (?:Links|is subject to)": r"(?:\s*+(?:<\*>|\* |http|\S+@|\[email\]).*+)*+",
}
"""How each kind of note starts, and what else belongs to it."""
_NOTE = re.compile(rf"\n[ \t]*+(?=[-\[A-Z])(?:{'|'.join(map(''.join, _NOTES.items()))})")
_RULED = [
    re.compile(rf"{rule}[ \t]*+(\n{_REST_OF_PARAGRAPH})") for rule in ("_" * 20 + "_*+", r"\n[ \t]*+[-=~*]{20,}+")
]
_FOOTER = re.compile(r"(?im)mailing list[ \t]*(?:$|--|[-<(:])|/listinfo\b|^\W*(?:to )?unsubscribe\b")
_DELIMITER = re.compile(r"\n--(?:( |=20)|[ ?]*+)(?=\n|\Z)")
_POSTSCRIPT = re.compile(r"\n[ \t]*+(?:P\.? ?P?\.?S\b|\[[\d*]++\])")
_LEGAL = re.compile(
    r"(?i)confidential|intended (?:recipient|solely|only|for the)|privileged|in error|prohibited|notify the sender"
    r"|disclos|addressee|charitable body|registration number|unauthori[sz]ed"
)
_THIS_MAIL = re.compile(r"(?i)this (?:e-?mail|message|communication|transmission)|is a charit")

_CLOSING = re.compile(
    r"(?i)\W*(?:(?:with |all the |all |very |my )*(?:best|kind(?:est)?|warm(?:est)?|many)(?: regards| wishes)?|regards"
    r"|cheers|sincerely|yours\b.{0,12}|(?:many )?thanks?\b.{0,30}|hth|br|cordialement|saludos"
    r"|.{0,20}gr(?:ü|ue|\?).{1,3}e)\W*"
)
_CONTACT = re.compile(
    r"(?i:\b(?:tel|phone|telephone|fax|mobile|cell|office|e-?mail|orcid|twitter|skype|pronouns)\b\.? ?: ?\S)"
    r"|\+\d\d?[ (.-]\d|\(?\b\d{3}\)?[ .-]\d{3}[.-]\d{4}\b|\[phone\]|(?m:^[\w.]+(?:@| at )[\w.-]+\.[a-z]+$)"
    r"|\b(?:Prof(?:essor|\.)|Lecturer|Ph\.?D|Universi|Institut|Department|Dept|School of|College|Laborator|Faculty"
    r"|Scientist|Director|Engineer\b|Researcher|Fellow\b|Statistician|Manager\b|Cent(?:er|re) for|GmbH|Inc\b|Ltd\b)"
)
_PROSE = re.compile(
    r"(?<![\w./@-])(?:I|[Ii]t|is|are|was|were|you|my|this|that|not|can|have|has|will|would|should|but|be|try|[Tt]hanks?"
    r"|[Pp]lease|[Ee]rror|works?|same|too)(?![\w/@-]|\.\w)|\w\?(?:\s*$)|<-|[{}]|;$"
)
_NAME = re.compile(r"[-\s/*_]*+(?:[^\W\d][\w.'?-]*+,? ?){1,5}\W*")
_WHEREABOUTS = re.compile(r" \| |^\W*https?://\S+$|\w <\S+(?:@| at )|\[email\]")
_MOST_LINES = 14


def without_notes(text: str) -> str:
    return _NOTE.sub("", text)


def _without_footers(text: str) -> str:
    for ruled in _RULED:
        text = ruled.sub(lambda block: "" if _FOOTER.search(block[1]) else block[0], text)
    return text


def _before_disclaimer(paragraph: str) -> str:
    """A mail server may add its lines right under the writer's last sentence."""
    legal = list(_LEGAL.finditer(paragraph))
    if len({found[0].lower() for found in legal}) < 2 or not (this_mail := _THIS_MAIL.search(paragraph)):
        return paragraph
    above = paragraph[: min(this_mail.start(), legal[0].start())].rpartition("\n")[0]
    return above if above.rstrip().endswith((".", "?", "!")) else ""


def _without_disclaimers(text: str) -> str:
    """A writer who quotes such words in a question does so in the first paragraph, or uses few of them."""
    first, *others = re.split(r"(?=\n[ \t]*\n)", text)
    return "".join([first, *map(_before_disclaimer, others)])


def _without_delimited(text: str) -> str:
    """The standard delimiter is "-- ". Writers also use "--" as a rule, so under that one the lines must fit."""
    for delimiter in _DELIMITER.finditer(text, max(len(text) - 4000, 0)):
        end = postscript.start() if (postscript := _POSTSCRIPT.search(text, delimiter.end())) else len(text)
        lines = [line for line in text[delimiter.end() : end].split("\n") if line.strip()]
        if len(lines) <= 2 * _MOST_LINES if delimiter[1] else _is_signature(lines):
            return text[: delimiter.start()] + text[end:]
    return text


def _is_signature(lines: list[str]) -> bool:
    if len(lines) > _MOST_LINES or (lines and _PROSE.search(lines[0])):
        return False
    if not lines or _WHEREABOUTS.search(lines[0]):
        return True
    is_signed = _NAME.fullmatch(lines[0]) or any(map(_CONTACT.search, lines))
    return bool(is_signed) and not any(map(_PROSE.search, lines[:2]))


def _without_contact_details(text: str) -> str:
    """A block near the end, from a name on, that has a title, an employer or a number and no sentence."""
    lines = text.rstrip().rsplit("\n", 3 * _MOST_LINES)
    start, end, contacts, sentences = 0, len(lines), 0, 0
    for number in range(len(lines) - 1, 0, -1):
        if not (line := lines[number].strip()):
            continue
        if _CLOSING.fullmatch(line) or end - number > 2 * _MOST_LINES:
            break
        if _PROSE.search(line) or line.startswith(("[", "#")):
            sentences += 1
            if start or sentences > 4:
                break
            end, contacts = number, 0  # a motto or a postscript under the block stays
            continue
        contacts += bool(_CONTACT.search(line))
        if contacts > bool(sentences) and end - number > 1 and _NAME.fullmatch(line):
            start = number
    above = "\n".join(lines[:start]).rstrip()
    if not above or above.endswith(":"):  # there is none, or it is what the writer points to
        return text
    # The name itself is the writer's, where it stands right under the closing words.
    name = lines[start : start + 1] if _CLOSING.fullmatch(above.rpartition("\n")[2]) else []
    return "\n".join([above, *name, *lines[end:]])


_STEPS = [
    (rf"\n[ \t]*({'|'.join(_NOTES)})", without_notes),
    (_FOOTER.pattern, _without_footers),
    ("onfidential|intended|charitable|privileged", _without_disclaimers),
    (r"\n--(=20|[ ?]*)(\n|$)", _without_delimited),
    (_CONTACT.pattern, _without_contact_details),
]
"""Each removal, after a pattern without which it finds nothing."""


def without_boilerplate(stretches: pa.Array) -> pa.Array:
    """A stretch is the text between two quotations, and starts with a newline."""
    for sign, remove in _STEPS:
        stretches = where_found(stretches, sign, remove)
    return stretches
