#!/usr/bin/python3 -B
"""The page works in Chromium, which is driven over its debugging pipe and is given no network."""

import json
import os
import subprocess
import unittest

from testing.samples import MARKUP, write_samples

FOLDER = write_samples()


class Browser:
    def __init__(self):
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--window-size=1200,900",
            "--remote-debugging-pipe",
            f"--user-data-dir={FOLDER}/profile",
        ]
        # Chromium reads descriptor 3 and writes descriptor 4. Its socket needs a short path.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "HOME": str(FOLDER), "TMPDIR": "/tmp"},
        )
        self.session = {}
        self.calls = 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")

    def receive(self, wanted):
        while True:
            message = json.loads(b"".join(iter(self.read_byte, b"\0")))
            if wanted(message):
                return message

    def read_byte(self):
        if byte := self.process.stdout.read(1):
            return byte
        raise EOFError("Chromium ended")

    def send(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()

    def call(self, method, **params):
        self.send(method, **params)
        return self.receive(lambda message: message.get("id") == self.calls)["result"]

    def open(self, name):
        self.call("Page.navigate", url=(FOLDER / name).as_uri())
        while not self.evaluate(
            f"location.pathname.endsWith('{name}') && document.readyState == 'complete'"
        ):
            self.receive(lambda message: "method" in message)

    def evaluate(self, code):
        answer = self.call("Runtime.evaluate", expression=code, returnByValue=True)
        if "exceptionDetails" in answer:
            raise AssertionError(answer)
        return answer["result"].get("value")

    def each(self, selector, code):
        return self.evaluate(f"[...document.querySelectorAll(`{selector}`)].map(e => {code})")

    def choose(self, name, index):
        """Picks a filter's option, and returns the kinds of the findings that are then drawn."""
        self.each(f"[name={name}]", f"e.selectedIndex = {index}")
        self.each(f"[name={name}]", "e.dispatchEvent(new Event('change'))")
        return list(filter(None, self.each(".finding", "e.offsetHeight && e.dataset.kind")))

    def close(self):
        self.session = {}
        self.send("Browser.close")
        self.process.communicate()


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.page = Browser()
        cls.addClassCleanup(cls.page.close)

    def test_filters(self):
        page = self.page
        page.open("sample.html")
        options = {
            name: page.each(f"[name={name}] option", "e.text") for name in ("kind", "test", "file")
        }
        self.assertEqual(page.choose("kind", options["kind"].index("deadlock")), ["deadlock"])
        self.assertEqual(len(page.choose("kind", 0)), 7)
        self.assertEqual(page.choose("test", options["test"].index("Cache.Evicts")), ["lock-order"])
        self.assertEqual(page.choose("file", options["file"].index("kernels/pooling.cc")), [])
        self.assertEqual(page.choose("test", 0), ["race"])
        self.assertEqual(page.each("output", "e.textContent"), ["1 of 7 shown"])

    def test_stacks_and_pictures(self):
        page = self.page
        page.open("sample.html")

        def boxes(selector):
            return page.each(f"[data-kind=race] {selector}", "e.getBoundingClientRect().toJSON()")

        later, earlier = boxes(".race > section")
        self.assertEqual(later["top"], earlier["top"])
        self.assertLess(later["right"], earlier["left"])
        self.assertIn("vst1q_f32", page.each(".race pre", "e.textContent")[0])
        overlap = boxes("rect.overlap")
        self.assertEqual(len(overlap), 64 + 1)  # The rows, and the legend.
        self.assertAlmostEqual(overlap[0]["left"], boxes("rect.later")[0]["left"], places=1)
        self.assertAlmostEqual(overlap[0]["right"], boxes("rect.earlier")[0]["right"], places=1)
        self.assertEqual(
            page.each("[data-kind=lock-order] text.name", "e.textContent"),
            ["'global1'", "'global2'"],
        )

    def test_names_stay_text(self):
        page = self.page
        page.open("awkward.html")
        self.assertEqual(page.evaluate("document.title"), "racegate report")
        self.assertEqual(page.evaluate("document.scripts.length"), 1)
        self.assertEqual(page.each("[src], [href]", "e.tagName"), [])
        self.assertIn(MARKUP, page.each("summary b", "e.textContent")[0])
        self.assertEqual(page.choose("test", 1), ["lock-order"])

    def test_a_clean_run(self):
        self.page.open("clean.html")
        self.assertIn("PASSED", self.page.each("h1", "e.textContent")[0])


if __name__ == "__main__":
    unittest.main()
