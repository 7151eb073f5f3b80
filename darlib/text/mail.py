"""A mail's body as plain text in which each quoted passage is one line of ">".

The rules lean one way: where quoted text cannot be told from the writer's, it stays.
"""

import re
from typing import NamedTuple

from darlib.text.signatures import without_boilerplate

_QUOTE, _CODE = "\n>", "\n`code`"
_QUOTED_LINES = re.compile(r"(\n[ \t]*+>.*+(?:\n(?:[ \t]*+\n)*+[ \t]*+>.*+)*+)")
_PROMPT = re.compile(r"\s*+(?:>|>>>)[ \t]*+(?:[\w.$:\[\]]++(?:\(|\s*+(?:<-|=))|[?#]|import |$)")
"""R and Python start a line of a session as mail starts a quotation."""

_WROTE = (
    "wrote|writes|said|schrieb|schreibt|écrit|escribió|escribe|escreveu|scritto|schreef|geschreven|skrev|skriver"
    r"|kirjoitti|napisał\S*|pisze|napsal\S*|írta|yazdı|scris|έγραψε|пишет|писал\S*|написал\S*|写道|寫道|書きました|작성"
)
_VERB = re.compile(rf"(?<![a-z])(?:{_WROTE})(?![a-z])")
_DATE = re.compile(r"\d\d?:\d\d|\b(?:19|20)\d\d\b|\b\d\d?[./-]\d\d?[./-]\d\d")
_ADDRESS = re.compile(r"(?:@| at | using )[\w.-]+\.\w+|\[email\]|<mailto:")
_SENTENCE = re.compile(r"(?<![\w.@<-])(?:I|[Ww]e|my|this|that|the|is|was|it|what|when|got|get|says?|and)(?![\w.@-])")
_NAME_WROTE = re.compile(rf"[-\s]*(?:(?:[^\sa-z]\S*\s){{0,4}}\S+\s)?(?:a |ha )?(?:{_WROTE})\s*[:：]?")
_LEAD = re.compile(r"[-\s]*(?:(?:On|At|In|Am|Le|El|Il|Op|Em|Den|Dne|Dnia|W dniu|På|В|在|\?) |(?:\S{2,4} )?\d)")
_RUN_ON = re.compile(r"On (?:[A-Z][a-z]{2,8},? ){1,2}\d\d?\b.{5,160}wrote:")
_OTHER_PREFIX = re.compile(r"\n[ \t]*+([|:}%#]|\w{1,12}+>)")
_ENDS_IN_COLON = re.compile(r":[ \t]*+(?=\n)")

_FROM = "From|Von|De|Da|Van|Från|Fra|Od|Lähettäjä|Kimden|От|发件人|寄件者|差出人|보낸 사람"
_SENDER = re.compile(rf"\n[ \t*]*+(?:{_FROM})[ *]*+[:：].*+")
_FIELDS = re.compile(r"(?:(?:\n.*[<;,@].*)??(?:\n[ \t]*)?\n[ \t*]*+[^\s:：]++(?: \w++)?[ *]*+[:：].*){1,6}")
_MAIL_FIELD = re.compile(
    r"\n[ \t*]*+(?:Sent|Date|To|Subject|Gesendet|Betreff|Envoy\S+|Objet|Enviad[oa]|Asunto|Inviato|Verzonden|Skickat"
    r"|Sendt|Temat|Aihe|Konu|[^\0-~]+|\?+)[ :*]"
)
_RULE = re.compile(r"(?:\n[ \t]*+(?:[-_=*]{2}.{0,60}|Begin forwarded message:)|_{20,})\s*\Z")
_ORIGINAL = re.compile(
    r"\n[ \t?\ufeff]*+-{2,}+ ?(?:Original|Ursprüngliche|Message d'origine|Mensaje original|Messaggio originale"
    r"|Mensagem orig|Oorspronkelijk|Forwarded|Weitergeleitete|Исходное|原始邮件|Reply message)"
    r"[^\n]{0,30}--[ \t]*+(?=\n|\Z)",
    re.IGNORECASE,
)
_ANSWERS_BELOW = re.compile(
    r"(?i)\bin-?line\b(?! (?:func|code|assem|pack))|interspersed|interleaved"
    r"|(?:answers?|repl(?:y|ies)|comments?|responses?|responded|answered)(?: \w+){0,2}"
    r" (?:below|in (?:red|blue|bold|caps))"
)


def _is_attribution(line: str) -> bool:
    """Whether a line says who wrote the quotation under it, in any language."""
    has_verb, has_colon = bool(_VERB.search(line)), line.endswith((":", "："))
    has_date, has_address = bool(_DATE.search(line)), bool(_ADDRESS.search(line))
    if _SENTENCE.search(line) and not (has_date and has_address and _LEAD.match(line)):
        return False
    if has_verb:
        return has_date or has_address or bool(_NAME_WROTE.fullmatch(line))
    is_stamped = has_date and (has_address or (len(_DATE.findall(line)) > 1 and bool(_LEAD.match(line))))
    return has_colon and (is_stamped or line.startswith("Quoting ") or (has_address and line.endswith(">:")))


def _before_attribution(text: str) -> str | None:
    """The text without the attribution that it ends in, which may be wrapped; None if it ends in none."""
    text = text.rstrip()
    if not text.endswith((":", "：", "wrote", "writes", ">")):
        return None
    lines = text.rsplit("\n", 3)
    for count in range(len(lines) - 1, 0, -1):
        first, joined = lines[-count].strip(), " ".join(line.strip() for line in lines[-count:])
        is_stamped = _LEAD.match(first) and (_DATE.search(first) or _ADDRESS.search(first))
        is_wrapped = is_stamped or first.endswith("<") or (count == 2 and _VERB.fullmatch(lines[-1].strip(" :")))
        if len(joined) > 400 or not (count == 1 or (is_wrapped and not first.endswith((".", "?", "!", ":")))):
            continue
        if (run_on := _RUN_ON.search(joined)) and 0 < run_on.start() < len(first) and not _LEAD.match(first):
            return "\n".join([*lines[:-count], first[: run_on.start()]])
        if _is_attribution(joined):
            return "\n".join(lines[:-count])
    return None


def _attribution_at(text: str, end: int) -> int | None:
    """Where the attribution starts that ends at `end`, if there is one."""
    window = max(end - 600, 0)
    above = _before_attribution(text[window:end])
    return None if above is None else window + len(above)


def _pieces(body: str) -> list[str]:
    """Text and quotations in turn. Under an attribution, a prefix such as | or "Ann>" marks a quotation too."""
    pieces = _QUOTED_LINES.split(body)
    for text in pieces[::2]:
        for found in _OTHER_PREFIX.finditer(text):
            if _attribution_at(text, found.start()) is not None:
                return _QUOTED_LINES.split(re.sub(rf"\n[ \t]*+{re.escape(found[1])}", "\n>", body))
    return pieces


class _Copy(NamedTuple):
    """Outlook and others append the earlier mail without a prefix. This is where its header starts and ends."""

    start: int
    end: int
    has_fields: bool


def _find_copy(text: str) -> _Copy | None:
    found = []
    if "--" in text and (original := _ORIGINAL.search(text)):
        found.append(_Copy(original.start(), (_FIELDS.match(text, original.end()) or original).end(), True))
    for sender in _SENDER.finditer(text):
        fields, rule = (
            _FIELDS.match(text, sender.end()),
            _RULE.search(text, max(sender.start() - 90, 0), sender.start()),
        )
        if fields and fields[0].count("\n") > 1 and (rule or _DATE.search(fields[0])) and _MAIL_FIELD.search(fields[0]):
            found.append(_Copy((rule or sender).start(), fields.end(), True))
            break
    for colon in _ENDS_IN_COLON.finditer(text, 0, min(found).start if found else len(text)):
        end = colon.end()
        is_by_program = text.endswith("wrote:", 0, end) or _ADDRESS.search(text, max(end - 120, 0), end)
        if is_by_program and (start := _attribution_at(text, end)) is not None:
            signs = (_DATE, _ADDRESS, _VERB)
            if sum(bool(sign.search(text, start, end)) for sign in signs) > 1:
                return _Copy(start, end, False)
    return min(found, default=None)


def _may_have_written_below(above: str) -> bool:
    """Under a copy there is more by a writer who says so, has only greeted so far, or has pasted it after a colon."""
    words = above.replace(_QUOTE, "").strip()
    is_greeting = len(words) < 40 and "\n" not in words and words.endswith(",")
    return not words or is_greeting or words.endswith(":") or bool(_ANSWERS_BELOW.search(words))


def own_words(body: str) -> str:
    pieces = _pieces("\n" + body.replace("\r\n", "\n").replace("\xa0", " "))
    kept: list[str] = []
    cuts_copies, held = True, ""
    for text, quoted in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        text, held, marker = held + text, "", quoted and _QUOTE
        above = _before_attribution(text) if quoted else None
        is_unattributed = bool(quoted) and above is None
        if is_unattributed and quoted.count("\n") == 1 and "\n-- \n" in text[-400:] and text[-1] != "\n":
            held = text  # a line of a signature may start with ">" too
            continue
        if is_unattributed and all(map(_PROMPT.match, quoted.split("\n", 20)[1:20])) and quoted.strip("> \n"):
            marker = _CODE
        text = text if above is None else above
        while cuts_copies and (copy := _find_copy(text)):
            kept.append(without_boilerplate(text[: copy.start]))
            text = text[copy.end :]
            if quoted and not text.strip():  # the header was the attribution of the quotation
                break
            is_interleaved = is_unattributed and not copy.has_fields
            cuts_copies = not (is_interleaved or _may_have_written_below("".join(kept)))
            kept.append(_QUOTE)
            if cuts_copies:
                return _joined(kept)
        kept += [without_boilerplate(text), marker]
    return _joined(kept)


def _joined(pieces: list[str]) -> str:
    """Without empty pieces, so that quotations with only a signature between them become one."""
    return "".join(piece for piece in pieces if piece and not piece.isspace())
