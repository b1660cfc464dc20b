// Times in words. `origin` is the Unix time of 0:00 in a recording with no dates, and else null.

export const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
export const MONTH = (365.25 * DAY) / 12;
const TICK_STEPS = [
  ...[5, 10, 30].flatMap((count) => [count, count * MINUTE]),
  ...[MINUTE, 2 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR],
  ...[DAY, 2 * DAY, 7 * DAY, 14 * DAY, MONTH, 2 * MONTH, 3 * MONTH, 6 * MONTH],
].sort((a, b) => a - b);

const formatter = (options) => new Intl.DateTimeFormat([], options).format;
const toMinute = formatter({ timeStyle: "short" });
const toSecond = formatter({ timeStyle: "medium" });
const toDay = formatter({ month: "short", day: "numeric" });
const toMonth = formatter({ month: "short", year: "numeric" });
const toFullDay = formatter({ dateStyle: "medium" });

export function when(time, origin, withSeconds = false) {
  if (origin !== null) return time < origin ? "an earlier run" : elapsed(time - origin);
  const date = new Date(1000 * time);
  return `${day(date)}, ${(withSeconds ? toSecond : toMinute)(date)}`;
}

export function between(start, end, origin, withSeconds = false) {
  const [first, last] = [start, end].map((time) => new Date(1000 * time));
  const isOneDay = origin === null && first.toDateString() === last.toDateString();
  const until = isOneDay
    ? (withSeconds ? toSecond : toMinute)(last)
    : when(end, origin, withSeconds);
  return `${when(start, origin, withSeconds)} – ${until}`;
}

export function duration(seconds) {
  const units = [
    ["day", DAY],
    ["hour", HOUR],
    ["minute", MINUTE],
  ];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  const count = Math.max(0, Math.floor(seconds / size));
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

// The Unix time of the midnight that begins a day such as "2026-03-01", or one some days later.
export function midnight(text, daysLater = 0) {
  const date = new Date(`${text}T00:00`);
  return date.setDate(date.getDate() + daysLater) / 1000 || null;
}

// Up to `most` round times in a period, each with its label.
export function ticks(start, end, most, origin) {
  const step = TICK_STEPS.find((step) => (end - start) / step <= most) ?? 12 * MONTH;
  // They are round on the local clock, whose days are not all equally long.
  const zero = origin ?? MINUTE * new Date(1000 * start).getTimezoneOffset();
  const tick = (index) => {
    if (origin !== null) return [origin + index * step, index < 0 ? "" : elapsed(index * step)];
    const date =
      step < MONTH
        ? new Date(1970, 0, 1, 0, 0, index * step)
        : new Date(1970, Math.round((index * step) / MONTH));
    const isMidnight = !(date.getHours() || date.getMinutes() || date.getSeconds());
    const format =
      step >= MONTH ? toMonth : isMidnight ? toDay : step < MINUTE ? toSecond : toMinute;
    return [date / 1000, format(date)];
  };
  const first = Math.floor((start - zero) / step);
  return Array.from({ length: most + 2 }, (_, n) => tick(first + n)).filter(
    ([time]) => start <= time && time <= end,
  );
}

function day(date) {
  const today = new Date();
  const yesterday = new Date(today.getFullYear(), today.getMonth(), today.getDate() - 1);
  if (date.toDateString() === today.toDateString()) return "Today";
  if (date.toDateString() === yesterday.toDateString()) return "Yesterday";
  return (date.getFullYear() === today.getFullYear() ? toDay : toFullDay)(date);
}

function elapsed(time) {
  const seconds = Math.floor(time);
  const [hours, minutes] = [Math.floor(seconds / HOUR), Math.floor(seconds / MINUTE) % 60];
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds % 60)}`;
}
