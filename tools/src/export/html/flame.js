// Draws each flame graph from the data beside it. The program's names only ever become text nodes.
"use strict";
for (const section of document.querySelectorAll(".flame")) {
  const part = (selector) => section.querySelector(selector);
  const [area, detail, kind, search] = [".calls", ".detail", "select", "input"].map(part);
  const data = JSON.parse(part("script").textContent);
  const calls = [];
  for (const [caller, name, place, own, cpu, wait] of data.calls) {
    const call = { caller: calls[caller], name: data.texts[name], place: data.texts[place], own, cpu, wait, both: cpu + wait, callees: [] };
    call.caller?.callees.push(call);
    calls.push(call);
  }
  const root = calls[0];
  let zoomed = root;
  let rows = [];

  const size = (call) => call[kind.value];
  const share = (us) => `${((100 * us) / (size(root) || 1)).toFixed(1)}%`;
  const time = (us) => (us >= 1e6 ? `${(us / 1e6).toFixed(2)}s` : `${(us / 1e3).toFixed(1)}ms`);
  const words = (call) => `${call.name}${call.place && ` at ${call.place}`}: ${time(size(call))}, ${share(size(call))}`;
  const matches = (call) => search.value && `${call.name} ${call.place}`.toLowerCase().includes(search.value.toLowerCase());
  const matching = (call) => (matches(call) ? size(call) : call.callees.reduce((sum, it) => sum + matching(it), 0));

  function add(call, depth, left, width) {
    const button = (call.button = document.createElement("button"));
    Object.assign(button, { type: "button", textContent: call.name, title: words(call), tabIndex: -1 });
    button.className = matches(call) ? "match" : call.own ? "own" : "";
    button.style.cssText = `left:${left}%;width:${width}%;top:${depth * 1.6}rem`;
    button.onclick = () => zoom(call);
    button.onfocus = button.onpointerenter = () => (detail.textContent = words(call));
    button.onkeydown = (event) => move(event, call, depth);
    (rows[depth] ??= []).push(call);
    area.append(button);
  }

  function addWithCallees(call, depth, left, width) {
    add(call, depth, left, width);
    for (const callee of [...call.callees].sort((one, other) => size(other) - size(one))) {
      const part = (width * size(callee)) / (size(call) || 1);
      if (part >= 0.2) addWithCallees(callee, depth + 1, left, part);
      left += part;
    }
  }

  function draw() {
    area.replaceChildren();
    rows = [];
    const callers = [];
    for (let it = zoomed.caller; it; it = it.caller) callers.unshift(it);
    callers.forEach((call, depth) => add(call, depth, 0, 100));
    addWithCallees(zoomed, callers.length, 0, 100);
    area.style.height = `${rows.length * 1.6}rem`;
    // One stop for the Tab key, and the arrows go on from there.
    zoomed.button.tabIndex = 0;
    detail.textContent = search.value ? `Matches take ${share(matching(root))} of the time.` : words(zoomed);
  }

  function zoom(call) {
    zoomed = call;
    draw();
    call.button.focus();
  }

  function move(event, call, depth) {
    const beside = (by) => rows[depth][rows[depth].indexOf(call) + by];
    const below = rows[depth + 1]?.find((it) => it.caller === call);
    const targets = { ArrowUp: call.caller, ArrowDown: below, ArrowLeft: beside(-1), ArrowRight: beside(1) };
    if (event.key === "Escape") zoom(root);
    if (event.key in targets) {
      event.preventDefault();
      targets[event.key]?.button.focus();
    }
  }

  // A program that hardly runs has its story in its waits.
  kind.value = root.cpu >= 1e5 || !root.wait ? "cpu" : "wait";
  kind.onchange = () => ((zoomed = root), draw());
  search.oninput = draw;
  part(".controls button").onclick = () => zoom(root);
  draw();
}

// Paper has no way to unfold anything.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((it) => (it.open = true)));
