// Ids and labels are other people's text, so they only ever become text nodes.

const REASONS_SHOWN = 2;
const $ = (id) => document.getElementById(id);
const colours = new Map();
let token = "", status, user, shown = 0;
let ranks = new Map(); // each item's place in the list that is on the page

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter((child) => child !== null && child !== undefined));
  return element;
}

async function ask(path, query, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body) headers["Content-Type"] = "application/json";
  const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  const response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, options);
  const answer = await response.json();
  $("unlock").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "That is not the token." : "");
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** A handler that shows its error on the page. */
const reporting = (action) => async (event) => {
  event?.preventDefault();
  $("error").hidden = true;
  try {
    await action();
  } catch (error) {
    $("error").textContent = error.message;
    $("error").hidden = !error.message;
  }
};

const count = (number) => number.toLocaleString("en");
const when = (time) => (typeof time === "number" ? `period ${time}` : time.slice(0, 10));

/** Parts side by side, each as [class or colour, share of the width]. */
function bar(...parts) {
  const spans = parts.filter(([, share]) => share > 0).map(([paint, share]) => {
    const span = painted(make("span", ""), paint);
    span.style.width = `${100 * share}%`;
    return span;
  });
  return make("div", "bar", ...spans);
}

function painted(element, paint) {
  if (paint.startsWith("--")) element.style.setProperty("--colour", `var(${paint})`);
  else element.className = paint;
  return element;
}

function colour(signal) {
  if (!colours.has(signal)) colours.set(signal, `--signal-${colours.size % 5}`);
  return colours.get(signal);
}

function showStatus() {
  const { model, details, events, learns } = status;
  const facts = {
    model,
    users: count(details.users),
    items: count(details.items),
    "events accepted": count(events),
    learns,
    now: details.now ?? "no event yet",
  };
  const pairs = Object.entries(facts);
  $("status").replaceChildren(
    ...pairs.map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", value))),
  );
  $("rating").required = status.scale !== null && learns === "at once";
}

function showHistory({ periods, complete }) {
  const most = Math.max(...periods.map((period) => period.events));
  const chip = (one) => {
    const button = make("button", one.new ? "chip new" : "chip", one.label ?? one.item);
    button.title = `${one.events} × in this period. Click to send it again.`;
    button.onclick = () => {
      $("item").value = one.item;
      $("item").focus();
    };
    return button;
  };
  const row = (period) => make(
    "div", "period",
    make("span", "when", when(period.from)),
    bar(["first", period.new / most], ["again", (period.events - period.new) / most]),
    make("span", "count", count(period.events)),
    make("div", "chips", ...period.items.slice(0, 3).map(chip)),
  );
  $("history").replaceChildren(...periods.map(row));
  const whole = periods.length ? "" : "This user has no events.";
  const part = "Only events sent to the service are here. Start it with --events to add the log.";
  $("history-note").textContent = complete ? whole : part;
}

/** The model's own table, whatever its columns. Shares and likenesses get a bar. */
function showTaste(summary, rows) {
  const cell = (name, value) => {
    if (value === null) return make("td", "");
    if (["from", "time"].includes(name)) return make("td", "when", when(value));
    if (typeof value !== "number") return make("td", "", value);
    if (["like before", "certainty", "first times"].includes(name)) {
      return make("td", "", bar(["first", value]), value.toFixed(2));
    }
    return make("td", "", Number.isInteger(value) ? count(value) : value.toFixed(2));
  };
  const head = make("tr", "", ...Object.keys(rows[0] ?? {}).map((name) => make("th", "", name)));
  const body = rows.map((row) => make("tr", "", ...Object.entries(row).map((p) => cell(...p))));
  $("summary").textContent = summary;
  $("taste").replaceChildren(make("table", "", head, ...body));
}

function showList(items, before) {
  const helping = (one) => (one.reasons ?? []).filter((reason) => reason.contribution > 0);
  const total = (one) => helping(one).reduce((sum, reason) => sum + reason.contribution, 0);
  const most = Math.max(...items.map(total));
  const signals = [...new Set(items.flatMap(helping).map((reason) => reason.signal))].sort();
  $("signals").replaceChildren(...signals.map((name) => painted(make("li", "", name), colour(name))));

  const row = (one, rank) => {
    const was = before?.get(one.item), entered = before && was === undefined;
    const steps = was === undefined ? 0 : was - rank;
    const move = entered ? "new" : steps && `${steps > 0 ? "▲" : "▼"} ${Math.abs(steps)}`;
    const reasons = helping(one).sort((a, b) => b.contribution - a.contribution);
    const words = reasons.slice(0, REASONS_SHOWN).map(
      (reason) => painted(make("li", "", reason.evidence), colour(reason.signal)),
    );
    return make(
      "li", entered ? "entered" : "",
      make("span", "rank", rank + 1),
      make(
        "div", "",
        make("span", "name", one.label ?? one.item),
        one.label ? make("span", "id", one.item) : null,
        move ? make("span", entered || steps > 0 ? "move up" : "move", move) : null,
      ),
      bar(...reasons.map((reason) => [colour(reason.signal), reason.contribution / most])),
      make("span", "score", one.score.toFixed(2)),
      words.length ? make("ul", "legend", ...words) : null,
    );
  };
  $("list").replaceChildren(...items.map(row));
  ranks = new Map(items.map((one, rank) => [one.item, rank]));
}

/** Show a user. With `before`, the list marks what has moved since. */
async function show(id, before) {
  const turn = ++shown, explains = status.abilities.includes("explain");
  const [now, history, list] = await Promise.all([
    ask("status"),
    ask("history", { user: id }),
    ask(explains ? "explanations" : "recommendations", { user: id }),
  ]);
  if (turn !== shown) return;
  [status, user] = [now, id];
  showStatus();
  showHistory(history);
  showList(list.items, before);
  const shares = history.periods.map((p) => ({ from: p.from, "first times": p.new / p.events }));
  const plain = `${status.model} gives no reasons. This is how much of each period was new to them.`;
  showTaste(list.summary ?? plain, list.history ?? shares);
  $("list-title").textContent = `The list for ${id}`;
  document.querySelector("main").hidden = false;
}

async function suggest(side) {
  const search = $(side).value;
  const found = (await ask(`${side}s`, { search, k: 20 }))[`${side}s`];
  const option = (one) => new Option(one.label ?? (one.events ? `${count(one.events)} events` : ""), one[side]);
  if (search === $(side).value) $(`${side}s`).replaceChildren(...found.map(option));
  return found;
}

async function start() {
  status = await ask("status");
  showStatus();
  const [users] = await Promise.all([suggest("user"), suggest("item")]);
  $("user").value ||= users[0]?.user ?? "new";
  await show($("user").value);
}

async function send() {
  const rating = $("rating").value === "" ? null : Number($("rating").value);
  const event = { user, item: $("item").value, rating }, button = $("send").querySelector("button");
  button.disabled = true;
  try {
    await ask("events", {}, { events: [event] });
    await show(event.user, ranks);
  } finally {
    button.disabled = false;
  }
  const effect = {
    "at once": "The list below has learned from it.",
    "at the next refit": `${status.model} learns from it at the next refit.`,
    never: `${status.model} learns only in a refit, and refits are off.`,
  };
  $("receipt").textContent = `${event.user} had ${event.item}: it is on disk. ${effect[status.learns]}`;
}

$("pick").onsubmit = reporting(async () => {
  $("receipt").textContent = "";
  await show($("user").value);
});
$("send").onsubmit = reporting(send);
$("unlock").onsubmit = reporting(async () => {
  token = $("token").value.trim();
  await start();
});
for (const side of ["user", "item"]) $(side).oninput = reporting(() => suggest(side));
reporting(start)();
