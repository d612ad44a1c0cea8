// The dates that a reader types, to find events or to date one. An instant is in milliseconds.

const MONTHS = "january february march april may june july august september october november december".split(" ");
const DATE_FORMS = [
  /^(?<year>\d{3,4})(?:-(?<month>\d\d)(?:-(?<day>\d\d))?)?$/,
  /^(?<day>\d\d?)(?:st|nd|rd|th)? (?:of )?(?<month>[a-z]{3,})\.?,? (?<year>\d{3,4})$/,
  /^(?<month>[a-z]{3,})\.?,? (?:(?<day>\d\d?)(?:st|nd|rd|th)?,? )?(?<year>\d{3,4})$/,
  /^(?<year>[1-9]\d{0,3}) (?<bc>bce?)$/,
];

function instant(year, month = 1, day = 1) {
  return new Date(0).setUTCFullYear(year, month - 1, day); // Date.UTC would take the year 70 for 1970
}

/** One year, month, day or minute, as `{ when, first, end }`; else null. */
function periodOf(words) {
  const [, date, hour, minute, second] = words.match(/^(.*?)(?:(?:,? at |,? |t)(\d\d?):(\d\d)(?::(\d\d))?)?$/);
  const fields = DATE_FORMS.map((form) => date.match(form)?.groups).find(Boolean);
  if (!fields || (hour && !fields.day) || hour > 23 || minute > 59 || second > 59) return null;
  const year = fields.bc ? 1 - fields.year : Number(fields.year);
  const month = fields.month && (Number(fields.month) || MONTHS.findIndex((name) => name.startsWith(fields.month)) + 1);
  const parts = [year, month, fields.day && Number(fields.day)].filter((part) => part !== undefined);
  const start = instant(...parts);
  if (month === 0 || month > 12 || (fields.day && new Date(start).getUTCDate() !== parts[2])) return null;
  const when = fields.bc ? `${fields.year} BC` : parts.map((part, n) => `${part}`.padStart(n ? 2 : 4, "0")).join("-");
  if (!hour) return { when, first: start, end: instant(...parts.with(-1, parts.at(-1) + 1)) };
  const first = start + 1000 * (3600 * hour + 60 * minute + Number(second ?? 0));
  return { when: `${when} ${hour.padStart(2, "0")}:${minute}${second ? `:${second}` : ""}`, first, end: first + (second ? 1e3 : 6e4) };
}

/** Also "by 1945", "from May 1940" and "1941 to 1943". `when` is written as `--known` reads it. */
function spanOf(typed) {
  const words = typed.toLowerCase().trim().replace(/\s+/g, " ").replace(/^(?:in|on) /, "");
  const ends = words.match(/^(?:from |between )?(.+?)(?: (?:to|until|and|-) | ?[–—] ?|(?<=^\d{4})-(?=\d{4}$))(.+)$/);
  if (ends) {
    const short = /^\d{4}$/.test(ends[1]) && /^\d\d$/.test(ends[2]); // 1941–43
    const [from, to] = [ends[1], short ? ends[1].slice(0, 2) + ends[2] : ends[2]].map(periodOf);
    return from && to && from.first < to.end ? { when: `${from.when} to ${to.when}`, first: from.first, end: to.end } : null;
  }
  const [, by, from, date] = words.match(/^(?:(by |until )|(from |since ))?(.*)$/);
  const period = periodOf(date);
  if (period && by) return { when: `by ${period.when}`, first: null, end: period.end };
  return period && from ? { when: `from ${period.when}`, first: period.first, end: null } : period;
}

const endsBefore = (one, other) => (one.until ?? one.end ?? Infinity) <= (other.first ?? -Infinity);
