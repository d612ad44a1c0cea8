"""Whether a text states an event, denies it, gives it as merely possible, or as somebody's allegation."""

import re

from jtemporal.chronology.verbs import is_past
from jtemporal.data.documents import Mention, Span, Status

_SEEN = 160  # characters before an event in which a negation or a modal can govern it
_SCOPE = 400  # likewise for a verb of alleging or denying
# What may stand between a negation or a modal and its verb.
_HELPER = r"be|been|being|have|has|had|get|to|yet|ever|even|also|still|now|soon|then|able|just|\w+ly"
_HELPERS = rf"(?:\s+(?:{_HELPER}))*\s+$"
_NEGATED = re.compile(
    r"(?:(?<!\bwhether or )\b(?:not(?! only| just)|never|cannot|no longer|neither|nor|without)|n['’]t"
    r"|\b(?:fail(?:s|ed|ing)?|refus(?:e|es|ed|ing)|declin(?:e|es|ed|ing)|unable|forgot|neglected|yet) to"
    r"|\b(?:nobody|no one|no-one|nothing|none(?: of \w+(?: \w+)?)?"
    r"|no(?: (?!doubt|sooner|later|fewer|less|more)\w+){0,2})"
    rf"(?: (?:is|are|was|were|will|would|could|can))?){_HELPERS}",
    re.IGNORECASE,
)
_POSSIBLE = re.compile(
    r"(?:\b(?:(?-i:may)|might|could|would|can|should|must|perhaps|possibl[ey]|maybe"
    r"|potential(?:ly)?|proposed|planned)"
    r"|\b(?:(?:plan|hope|want|intend|aim|expect|wish|seek|need"
    r"|threaten|promise|offer|propose|agree|attempt|vow)(?:s|e?d|n?ing|ned)?"
    r"|(?:ask|urge|beg|invite|advise|want|expect)(?:s|e?d|ged|ing)?(?: [\w'’-]+){0,3}?"
    r"|supposed|meant|scheduled|tr(?:y|ies|ied|ying)"
    rf"|hoping|proposing|(?:un)?likely|sought|ought) to){_HELPERS}"
    r"|(?:\b(?:if|unless|whether|in case)|^\W*(?-i:Had))\s(?:[\w'’-]+\s+){1,6}$",
    re.IGNORECASE,
)
_MAY_NOT = re.compile(rf"\b(?:may|might) not{_HELPERS}", re.IGNORECASE)

_SUBJECT = r"that|to have|to be|he|she|they|it|we|I|you|his|her|their"
_CLAUSE = rf"(?:{_SUBJECT})\b|(?:[\w'’-]+ ){{1,4}}(?:had|has|have|was|were|did)\b"
_IN_COURT = r"(?:(?:in|on|to|at|before|under) [^,;]{1,40}? |\w+day |\w+ly )?"
_CLAIMS = r"(?:allegation|accusation|claim|charge|rumou?r|report|suggestion)s?"
_ALLEGES = re.compile(
    rf"\balleg(?:e|es|ed|ing)\b|\b(?:allegation|accusation|rumou?r|suspicion)s? (?:of|that)\b"
    rf"|\b(?:claim|contend|assert|purport|insinuat|suspect)(?:e?s|e?d|ing|e)? {_IN_COURT}(?={_CLAUSE})"
    r"|\b(?:accus(?:e|es|ed|ing)|suspect(?:s|ed)?) (?:[\w'’.-]+ ){0,6}?of\b"
    r"|\bcharg(?:e|es|ed|ing) (?:[\w'’.-]+ ){0,4}?with\b"
    r"|\b(?:indicted|on trial) for\b|\b(?:acquitted|cleared) of\b|\bcharges? (?:of|that)\b"
    r"|\b(?:rumou?red|said|believed|thought|reported) to have\b"
    r"|\baccording to (?:\w+ ){0,2}(?:complaint|indictment|lawsuit|suit|charges|plaintiffs?|prosecut\w+)\b"
    r"|\b(?:complaint|indictment|lawsuit|prosecutors?|plaintiffs?) (?:sa(?:ys?|id)|state[sd]?|argue[sd]?)\b",
    re.IGNORECASE,
)
# As in "she claims the coach struck her", with no "that".
_CLAIMS_OF = re.compile(
    r"\b(?:claim|contend|assert)(?:s|ed|ing)? "
    r"(?:(?!(?:and|or|of|to|by|for|in|was|were|is|are)\b)[\w'’-]+ ){1,4}$"
)
_ADVERB = re.compile(r"\b(?:allegedly|reportedly|supposedly|purportedly)\b,?", re.IGNORECASE)
_ADJECTIVE = re.compile(
    r"(?:\b(?:an?|the|his|her|its|their|of|for|over|in|about)|['’]s|^) ?"
    r"(?:alleged|suspected|purported|supposed|rumou?red) (?P<rest>.*)$",
    re.IGNORECASE,
)
_AFTERWARDS = re.compile(
    r"[^;]*?, (?:(?:[\w'’-]+ ){1,4}(?:allege[sd]?|claim(?:s|ed)?)|allegedly|reportedly"
    r"|according to (?:\w+ ){0,2}(?:complaint|indictment|lawsuit|suit|charges|prosecut\w+))\W*$",
    re.IGNORECASE,
)
_DENIES = re.compile(
    rf"(?P<not>(?:not|n['’]t|never) )?(?<!was )(?<!were )(?<!been )\bden(?:y|ies|ied|ying) {_IN_COURT}"
    rf"(?:(?:the |all |any )?{_CLAIMS} (?:that|of)\b"
    r"|(?=(?:that|he|she|they|it \w+|we|I|ever|any|(?!\w*thing)\w+ing)\b"
    r"|(?:[\w'’-]+ ){1,4}(?:had|has|have|was|were)\b))",
    re.IGNORECASE,
)
# Where the writer's own voice resumes.
_RESUMES = re.compile(
    r";|\b(?:but|however|although|though|whereas|yet)\b|, (?:and(?! that)|so|which)\b"
    r"|\band (?:then |later |now |soon )?(?:was|were|is|are|will|has"
    r"|faces?|pleaded|said|says|denie[sd]|admit\w*)\b",
    re.IGNORECASE,
)
_NEW_CLAUSE = re.compile(r"[,:]|\b(?:after|before|when|while|because|until)\b", re.IGNORECASE)


def status_of(text: str, event: Mention, sentence: Span, previous: Mention | None) -> Status:
    """``previous`` is the event before it in the text, with its status."""
    before = re.sub(r"\s+", " ", text[max(sentence[0], event.start - _SCOPE) : event.start])
    if previous and previous.status and text[previous.end : event.start].strip() in ("or", "nor"):
        return previous.status  # "did not approve or fund"
    after = re.sub(r"\s+", " ", text[event.end : min(sentence[1], event.end + _SCOPE)])
    own = _own_status(before[-_SEEN:], event, previous)
    # The event's own word is part of what a pattern may look ahead to, as in "denied stealing".
    voice = _RESUMES.split(before)[-1]
    for denial in _DENIES.finditer(f"{voice}{event.text}{after}"):
        if denial.end() <= len(voice) and not re.search(r", \w+ing $|, $", voice[denial.end() :]):
            is_direct = own != "negated" and not denial["not"] and not _NEW_CLAUSE.search(voice, denial.end())
            return "negated" if is_direct else "alleged"
    return "alleged" if own == "stated" and _is_alleged(voice, event.text, after) else own


def _is_alleged(before: str, word: str, after: str) -> bool:
    if adjective := _ADJECTIVE.search(before):  # "the alleged theft" reaches no further than its noun
        if len(adjective["rest"].split()) < 2 and not word.endswith("ed"):
            return True
        before = adjective["rest"]
    if any(not _NEW_CLAUSE.search(before, adverb.end()) for adverb in _ADVERB.finditer(before)):
        return True
    if any(found.end() <= len(before) for found in _ALLEGES.finditer(f"{before}{word}{after}")):
        return True
    return bool(_AFTERWARDS.match(after) or (is_past(word) and _CLAIMS_OF.search(before)))


def _own_status(before: str, event: Mention, previous: Mention | None) -> Status:
    if _MAY_NOT.search(before):
        return "possible"
    if _NEGATED.search(before):
        return "negated"
    found = _POSSIBLE.search(before)
    # In "if it rains we leave", the condition reaches no further than its own verb.
    is_passed = (
        found and previous and not found[0].endswith("to ") and previous.start > event.start - len(found[0])
    )
    return "possible" if found and not (is_passed and found[0].count(" ") > 1) else "stated"
