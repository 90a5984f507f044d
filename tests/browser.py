"""Headless Chromium, driven through its DevTools pipe, with name resolution switched off."""

import json
import subprocess
from dataclasses import dataclass
from itertools import count

FLAGS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"),
)
# Chromium reads commands from descriptor 3 and answers on 4.
WITH_PIPES = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh")
COMPLAINTS = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")
FACTS = """({
    text: document.body.innerText,
    images: [...document.images].map(image => image.naturalWidth && image.clientWidth / image.getAttribute("width")),
    overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
})"""


@dataclass
class Page:
    text: str
    images: list[float]  # the share of its full width at which each is drawn; 0 if it cannot be
    overflows: bool
    complaints: list[dict]
    requests: list[str]  # for anything outside the file


class Browser:
    def __init__(self, program, profile):
        command = [*WITH_PIPES, program, *FLAGS, f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.numbers, self.events, self.unread, self.session = count(1), [], b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Log", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.communicate(timeout=60)  # Chromium ends when its pipe closes

    def open(self, path, width):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()
        facts = self.call("Runtime.evaluate", expression=FACTS, returnByValue=True)["result"]["value"]
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        outside = [url for url in urls if url != path.as_uri() and not url.startswith("data:")]
        return Page(**facts, complaints=self._seen(*COMPLAINTS), requests=outside)

    def call(self, method, **params):
        number = next(self.numbers)
        command = {"id": number, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def _seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def _receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium has ended."
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]
