"""Time zones, as people name them. Their offsets come from ``zoneinfo``."""

import datetime
import functools
import re
import zoneinfo

# Names for a place's own time, with its summer time when that applies.
_REGIONS = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles", "AET": "Sydney"}
_REGIONS |= {"EASTERN": "New_York", "CENTRAL": "Chicago", "MOUNTAIN": "Denver", "PACIFIC": "Los_Angeles"}
_REGIONS |= {"SGT": "Singapore", "BRT": "Sao_Paulo", "UK": "London", "Z": "UTC", "GREENWICH MEAN": "UTC"}
_REGIONS |= {"BEIJING": "Shanghai", "CHINA": "Shanghai", "INDIA": "Kolkata", "JAPAN": "Tokyo"}
# Abbreviations are those that these places use. One that has two meanings here, as CST and IST do, has none.
_PLACES = """UTC London Dublin Lisbon Paris Athens Moscow Jerusalem Lagos Maputo Johannesburg Nairobi Karachi
    Kolkata Jakarta Shanghai Hong_Kong Seoul Tokyo Perth Adelaide Sydney Auckland Honolulu Anchorage
    Los_Angeles Denver Chicago New_York Halifax St_Johns""".split()
_SPELLED_OUT = re.compile(
    r"(?:EASTERN|MOUNTAIN|PACIFIC|BRITISH|JAPAN|NEW ZEALAND|AUSTRALIAN \w+) (?:STANDARD|DAYLIGHT|SUMMER)"
    r"|\w+ EUROPEAN(?: SUMMER)?"
)
_NO_ZONE = r"(?!(?:[AP]M|AT|IT|NOT|BUT|OUT|GET|PUT|POST|TEST|START|ALERT|AUDIT|CRIT|INFO|WARN|LAST|NEXT)\b)"
PATTERN = (
    r"(?:gmt|utc) ?[-+]\d\d?(?::?\d\d)?|(?:(?:gmt|utc) )?\+\d\d(?::?\d\d)?|-(?:0\d|1[0-2])[03]0"
    r"|(?<=\d\s)-\d\d:\d\d"
    r"|(?<=:\d\d:\d\d)-\d\d:?\d\d|(?<=\.\d{3})-\d\d:\d\d|(?<=\.\d{6})-\d\d:\d\d|(?<=t\d\d:\d\d)-\d\d:\d\d"
    r"|z|utc|gmt|msk|[ecmp][sd]t|ces?t|(?:local|our|my|your|their|server|ship's) time"
    r"|(?-i:[A-Z][a-z]+/[A-Z][A-Za-z_]+|(?:[A-Z][A-Za-z.]+ ){1,3}[Tt]ime|Eastern|Central|Pacific"
    rf"|{_NO_ZONE}(?:[A-Z]{{1,4}}T|[A-Z][a-z][A-Z]{{1,2}}"
    r"|[A-Z]{3,4}(?=[.,;)]|$| (?:on|and|but|wh\w+|the) )))"
)


@functools.cache
def _cities() -> dict[str, str]:
    return {key.rpartition("/")[2].upper(): key for key in sorted(zoneinfo.available_timezones())}


@functools.cache
def _abbreviations() -> dict[str | None, set[datetime.timedelta | None]]:
    found: dict[str | None, set[datetime.timedelta | None]] = {}
    for zone in (zoneinfo.ZoneInfo(_cities()[place.upper()]) for place in _PLACES):
        for moment in (datetime.datetime(2020, month, 1, tzinfo=zone) for month in (1, 7)):
            found.setdefault(moment.tzname(), set()).add(moment.utcoffset())
    return found


def offset(name: str, local: str) -> str | None:
    """Such as -04:00, at the ``local`` time in ISO 8601. None if the zone is unknown or ambiguous."""
    name = " ".join(name.upper().split()).removesuffix(" TIME")
    if written := re.fullmatch(r"(?:GMT|UTC)? ?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", name):
        return f"{written[1]}{int(written[2]):02}:{written[3] or '00'}"
    if _SPELLED_OUT.fullmatch(name):
        name = "".join(word[0] for word in name.split()) + "T"
    offsets = _abbreviations().get(name, set())
    city = _cities().get(_REGIONS.get(name, name).rpartition("/")[2].replace(" ", "_").upper())
    if not offsets and city and local[0] in "12":
        moment = datetime.datetime.fromisoformat(local[:16].replace("T24:00", "T23:59"))
        # The two differ in the hour that the end of summer time repeats.
        offsets = {moment.replace(tzinfo=zoneinfo.ZoneInfo(city), fold=fold).utcoffset() for fold in (0, 1)}
    if len(offsets) != 1:
        return None
    minutes = (next(iter(offsets)) or datetime.timedelta()) // datetime.timedelta(minutes=1)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
