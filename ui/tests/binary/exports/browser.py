"""browser.py PAGE MARKUP: uses the page in Chromium as a reader would. MARKUP is in its program's names."""

import base64
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import urllib.request

page, markup = pathlib.Path(sys.argv[1]).resolve().as_uri(), sys.argv[2]
TAB, ENTER, ESCAPE, RIGHT, DOWN = "\ue004", "\ue007", "\ue00c", "\ue014", "\ue015"
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(path, body=None, method="POST"):
    request = urllib.request.Request(address + path, body is not None and json.dumps(body).encode() or None, method=method)
    return json.load(direct.open(request, timeout=120))["value"]


def value(expression):
    return call("/execute/sync", {"script": f"return {expression}", "args": []})


def devtools(command, **parameters):
    call("/goog/cdp/execute", {"cmd": command, "params": parameters})


def press(keys):
    strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
    call("/actions", {"actions": [{"type": "key", "id": "keys", "actions": strokes}]})


def contrast(selector):
    colours = value(f"[getComputedStyle(document.querySelector('{selector}')).color, getComputedStyle(document.body).backgroundColor]")
    linear = [[((int(it) / 255 + 0.055) / 1.055) ** 2.4 for it in re.findall(r"\d+", colour)] for colour in colours]
    ink, paper = (0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05 for red, green, blue in linear)
    return max(ink, paper) / min(ink, paper), paper


def check():
    call("/url", {"url": page})
    assert value("document.querySelector('h1').textContent").startswith("contention at ")
    assert markup in value("document.title") and markup in value("document.querySelector('.guilty').textContent")
    assert value("[window.pwned, document.images.length]") == [None, 0]
    assert value("document.querySelector('.bands').getBBox().width") > 0

    for _ in range(20):
        if value("document.activeElement.matches('select')"):
            break
        press(TAB)
    press("bo" + TAB + "tally")
    assert value("document.querySelector('select').value") == "both"
    assert value("[...new Set([...document.querySelectorAll('.match')].map(it => it.textContent))]") == ["tally"]
    assert value("document.querySelector('.detail').textContent").startswith("Matches take ")
    press(TAB + TAB + DOWN)
    if value("document.activeElement.textContent") == "main":
        press(RIGHT)
    assert markup in value("document.querySelector('.detail').textContent")
    width = "document.querySelector('.match').offsetWidth / document.querySelector('.calls').offsetWidth"
    whole = value(width)
    press(ENTER)
    assert whole < value(width) == 1
    press(ESCAPE)
    assert value(width) == whole

    for scheme in ("light", "dark"):
        devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        for selector in ("h1", ".muted", ".finding p", "summary"):
            ratio, paper = contrast(selector)
            assert ratio >= 4.5 and (paper > 0.5) == (scheme == "light"), (scheme, selector, ratio)
    devtools("Emulation.setEmulatedMedia", media="print", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    assert contrast("h1")[1] > 0.5 and base64.b64decode(call("/print", {})).startswith(b"%PDF")
    devtools("Emulation.setEmulatedMedia", media="screen")
    devtools("Emulation.setDeviceMetricsOverride", width=360, height=740, deviceScaleFactor=2, mobile=True)
    assert value("document.documentElement.scrollWidth") == 360

    events = [json.loads(it["message"])["message"] for it in call("/se/log", {"type": "performance"})]
    asked = {it["params"]["request"]["url"] for it in events if it["method"] == "Network.requestWillBeSent"}
    assert {it for it in asked if not it.startswith(("data:", "chrome:"))} == {page}, asked
    assert call("/se/log", {"type": "browser"}) == []


with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
    try:
        port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
        address = f"http://127.0.0.1:{port}/session"
        flags = FLAGS.split() + (["no-sandbox"] if os.geteuid() == 0 else [])
        options = {"binary": shutil.which("chromium"), "args": [f"--{flag}" for flag in flags]}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}}
        address += "/" + call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
        try:
            check()
        finally:
            call("", method="DELETE")
    finally:
        driver.terminate()
