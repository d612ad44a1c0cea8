"""English verb forms, by their spelling alone."""

_IRREGULAR_PASTS = frozenset(
    """arose ate awoke beat became began bent bit bled blew bore bought bound broke brought built burnt burst
    came caught chose clung crept cut dealt did drank drew drove dug fed fell felt fled flew flung forbade
    forgave forgot fought found froze gave got grew heard held hid hit hung hurt kept knelt knew laid lay led
    left lent let lit lost made met overcame overran overthrew overtook paid put quit ran rang read rebuilt
    retook rode rose sang sank sat saw sent set shook shot shut slept slid sold sought spent split spoke
    sprang spread spun stole stood struck stuck swam swept swore swung taught thought threw told took tore
    undertook underwent went wept withdrew withheld woke won wore wrote
    begun born broken chosen done drawn driven eaten given hidden seen shown stolen taken thrown torn
    withdrawn written""".split()
)


def is_past(word: str) -> bool:
    """The simple past, or the past participle."""
    return word.lower().endswith("ed") or word.lower() in _IRREGULAR_PASTS
