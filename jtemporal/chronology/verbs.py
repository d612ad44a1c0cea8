"""English verb forms, by their spelling alone."""

import functools
import re

# Each verb, with its irregular simple past and past participle.
_IRREGULAR = """arise:arose eat:ate:eaten awake:awoke beat:beat become:became begin:began:begun bend:bent
    bite:bit bleed:bled blow:blew bear:bore:born buy:bought bind:bound break:broke:broken bring:brought
    build:built burn:burnt burst:burst come:came catch:caught choose:chose:chosen cling:clung creep:crept
    cut:cut deal:dealt do:did:done drink:drank draw:drew:drawn drive:drove:driven dig:dug feed:fed fall:fell
    feel:felt flee:fled fly:flew fling:flung forbid:forbade forgive:forgave forget:forgot fight:fought
    find:found freeze:froze give:gave:given get:got grow:grew hear:heard hold:held hide:hid:hidden hit:hit
    hang:hung hurt:hurt keep:kept kneel:knelt know:knew lay:laid:lay lead:led leave:left lend:lent let:let
    light:lit lose:lost make:made meet:met overcome:overcame overrun:overran overthrow:overthrew
    overtake:overtook pay:paid put:put quit:quit run:ran ring:rang read:read rebuild:rebuilt retake:retook
    ride:rode rise:rose sing:sang sink:sank sit:sat see:saw:seen send:sent set:set shake:shook shoot:shot
    shut:shut sleep:slept slide:slid sell:sold seek:sought spend:spent split:split speak:spoke spring:sprang
    spread:spread spin:spun steal:stole:stolen stand:stood strike:struck stick:stuck swim:swam sweep:swept
    swear:swore swing:swung teach:taught think:thought throw:threw:thrown tell:told take:took:taken
    tear:tore:torn undertake:undertook undergo:underwent go:went weep:wept withdraw:withdrew:withdrawn
    withhold:withheld wake:woke win:won wear:wore write:wrote:written show:shown"""
_PASTS = {past: verb.split(":")[0] for verb in _IRREGULAR.split() for past in verb.split(":")[1:]}
_OTHER_FORMS = {"said": "say", "sunk": "sink", "fallen": "fall", "gone": "go", "dying": "die", "died": "die"}
_ENDING = re.compile(r"(?<=\w\w)(?:(?<=\w[^e])(?:ings?|ed)|(?<=[^su])s)$|(?<=^[a-z]{2})(?:ed|ing)$")


def is_past(word: str) -> bool:
    """The simple past, or the past participle."""
    return word.lower().endswith("ed") or word.lower() in _PASTS


@functools.lru_cache(2**16)
def stem(word: str) -> str:
    """What a verb's or a noun's inflections have in common: *strik* for struck, strikes and striking."""
    word = word.lower()
    word = _PASTS.get(word) or _OTHER_FORMS.get(word) or _ENDING.sub("", word)
    return re.sub(r"(?<=\w)([^aeiou])\1$", r"\1", re.sub(r"(?<=\w\w)y$", "i", word.removesuffix("e")))
