"""A mail's body as plain text in which each quoted passage is one line of ">".

The rules lean one way: where quoted text cannot be told from the writer's, it stays.
"""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from darlib.text.signatures import without_boilerplate, without_notes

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
_ORIGINAL_WORDS = (
    "Original|Ursprüngliche|Message d'origine|Mensaje original|Messaggio originale|Mensagem orig|Oorspronkelijk"
    "|Forwarded|Weitergeleitete|Исходное|原始邮件|Reply message"
)
_ORIGINAL = re.compile(rf"(?i)\n[ \t?\ufeff]*+-{{2,}}+ ?(?:{_ORIGINAL_WORDS})[^\n]{{0,30}}--[ \t]*+(?=\n|\Z)")
_SIGN_OF_COPY = (
    rf"\n(?:[ \t*\xa0]*({_FROM})[ *\xa0]*[:：]|[^>\n]*--[ \xa0]?(?i:{_ORIGINAL_WORDS})"
    rf"|([^>\n].*)?({_ADDRESS.pattern}|{_WROTE}).*:[\s\xa0]*\n[ \t]*[^>\s])"
)
"""Arrow looks for this in a whole column, which spares most mails the slower search."""
_BELOW = r"(?: \w+){0,2} (?:below|in (?:red|blue|bold|caps))"
_ANSWERS_BELOW = re.compile(
    r"i(?<!\wi)n-?line\b(?! (?:func|code|assem|pack))|interspersed|interleaved"
    rf"|answer(?:s|ed)?{_BELOW}|repl(?:y|ies){_BELOW}|comments?{_BELOW}|respon(?:ses?|ded){_BELOW}"
)


def _is_attribution(line: str) -> bool:
    """Whether a line says who wrote the quotation under it, in any language."""
    has_date, has_address = bool(_DATE.search(line)), bool(_ADDRESS.search(line))
    if not (has_date and has_address and _LEAD.match(line)) and _SENTENCE.search(line):
        return False
    if line.endswith(" wrote:") or _VERB.search(line):
        return has_date or has_address or bool(_NAME_WROTE.fullmatch(line))
    is_stamped = has_date and (has_address or (len(_DATE.findall(line)) > 1 and bool(_LEAD.match(line))))
    is_addressed = line.startswith("Quoting ") or (has_address and line.endswith(">:"))
    return line.endswith((":", "：")) and (is_stamped or is_addressed)


def _is_wrapped(line: str, only_other_line: str) -> bool:
    """Whether an attribution may start on this line and go on below it."""
    if not line or line.endswith((".", "?", "!", ":")):
        return False
    is_stamped = _LEAD.match(line) and (_DATE.search(line) or _ADDRESS.search(line))
    return bool(is_stamped or line.endswith("<") or _VERB.fullmatch(only_other_line.strip(" :")))


def _before_attribution(text: str) -> str | None:
    """The text without the attribution that it ends in, which may be wrapped; None if it ends in none."""
    text = text.rstrip()
    if not text.endswith((":", "：", "wrote", "writes", ">")):
        return None
    lines = text.rsplit("\n", 3)
    for count in range(len(lines) - 1, 0, -1):
        first = lines[-count].strip()
        if count > 1 and not _is_wrapped(first, lines[-1] if count == 2 else ""):
            continue
        if len(joined := " ".join(map(str.strip, lines[-count:]))) > 400:
            continue
        if not _LEAD.match(first) and (run_on := _RUN_ON.search(joined)) and 0 < run_on.start() < len(first):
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
    words = without_notes(above).replace(_QUOTE, "").strip()
    is_greeting = len(words) < 40 and "\n" not in words and words.endswith(",")
    return not words or is_greeting or words.endswith(":") or bool(_ANSWERS_BELOW.search(words.lower()))


def _stretches(body: str, may_have_copy: bool) -> list[str]:
    """The writer's text and the markers, in order."""
    pieces = _pieces((body.replace("\r\n", "\n") if "\r" in body else body).replace("\xa0", " "))
    kept: list[str] = []
    cuts_copies, held = may_have_copy, ""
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
            kept.append(text[: copy.start])
            text = text[copy.end :]
            if quoted and not text.strip():  # the header was the attribution of the quotation
                break
            is_interleaved = is_unattributed and not copy.has_fields
            cuts_copies = not (is_interleaved or _may_have_written_below("".join(kept)))
            kept.append(_QUOTE)
            if cuts_copies:
                return kept
        kept += [text, marker]
    return kept


def own_words(bodies: pa.Array) -> pa.Array:
    bodies = pc.binary_join_element_wise("\n", bodies, "")
    signs = pc.match_substring_regex(bodies, _SIGN_OF_COPY).to_pylist()
    mails = pa.array(list(map(_stretches, bodies.to_pylist(), signs, strict=True)), pa.list_(pa.string()))
    stretches = without_boilerplate(mails.values)
    # Quotations with only a signature between them become one.
    stretches = pc.if_else(pc.utf8_is_space(stretches), "", stretches)
    return pc.binary_join(pa.ListArray.from_arrays(mails.offsets, stretches), "")
