#!/usr/bin/python3 -B
"""The page works in Chromium and in Firefox. Screenshots go to the test's undeclared outputs."""

import os
import unittest
from pathlib import Path
from typing import Any

from testing.browsers import Browser, Chromium, Firefox
from testing.samples import MARKUP, write_samples

FOLDER = write_samples()
PHONE, DESKTOP = 390, 1200


class PageTest(unittest.TestCase):
    browser: type[Chromium | Firefox] = Chromium
    page: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.page = cls.browser(FOLDER)
        cls.addClassCleanup(cls.page.close)

    def open(self, name: str, fragment: str = "", width: int = DESKTOP) -> Browser:
        self.page.resize(width, 900)
        self.page.open(FOLDER / f"{name}.html", fragment)
        return self.page

    def photograph(self, name: str) -> None:
        folder = Path(os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR", FOLDER))
        (folder / f"{self.browser.__name__}-{name}.png").write_bytes(self.page.screenshot())

    def texts(self, selector: str) -> Any:
        return self.page.each(selector, "e.textContent")

    def boxes(self, selector: str) -> Any:
        return self.page.each(selector, "e.getBoundingClientRect().toJSON()")

    def shown(self, selector: str = ".finding", code: str = "e.dataset.kind") -> list[str]:
        return list(filter(None, self.page.each(selector, f"e.offsetHeight && {code}")))

    def choose(self, name: str, value: str) -> list[str]:
        """Picks a filter's option, and returns the kinds of the entries that are then drawn."""
        self.page.each(f"[name={name}]", f"e.value = {value!r}")
        self.page.each(f"[name={name}]", "e.dispatchEvent(new Event('change'))")
        return self.shown()

    def activate(self, selector: str) -> None:
        self.page.evaluate(f"document.querySelector(`{selector}`).focus()")
        self.page.press("Enter")

    def test_filters_and_their_count(self) -> None:
        self.open("sample")
        self.assertIn("4 findings", self.texts("h1")[0])
        self.assertEqual(self.texts("output"), ["4 findings, 1 gap, 2 notes"])
        self.assertEqual(self.choose("kind", "deadlock"), ["deadlock"])
        self.assertEqual(len(self.choose("kind", "")), 7)
        self.assertEqual(self.choose("test", "Cache.Evicts"), ["lock-order"])
        self.assertEqual(self.choose("file", "kernels/pooling.cc"), [])
        self.assertEqual(self.choose("test", ""), ["race"])
        self.assertEqual(self.texts("output"), ["1 of 4 findings, 0 of 1 gap, 0 of 2 notes"])
        self.activate("[name=clear]")
        self.assertEqual(len(self.shown()), 7)
        self.activate("[name=collapse]")
        self.assertNotIn(True, self.page.each(".finding", "e.open"))

    def test_a_schedule_has_a_lane_for_each_thread(self) -> None:
        for width in (DESKTOP, PHONE):
            self.open("explored", width=width)
            self.photograph(f"explored-{width}")
            names = ["step", "main thread", "thread 1", "thread 2 '<b>worker</b>'"]
            self.assertEqual(self.texts(".lanes [scope=col]"), names)
            self.assertEqual(self.page.each(".lanes .own", "e.parentNode.cellIndex"), [1, 3])
            self.assertEqual(self.page.each(".lanes .other", "e.parentNode.cellIndex"), [3, 2])
            self.assertIn("loads the older value 0flags.cc:13", self.texts(".lanes .own"))
            self.assertLessEqual(self.boxes(".lanes")[0]["right"], width)

    def test_the_address_holds_the_filters(self) -> None:
        page = self.open("sample", "#kind=deadlock")
        self.assertEqual(self.shown(), ["deadlock"])
        self.choose("kind", "")
        page.each("[name=text]", "e.focus()")
        for letter in "vst":
            page.press(letter)
        self.assertEqual((self.shown(), page.evaluate("location.hash")), (["race"], "#text=vst"))
        page.navigate((FOLDER / "clean.html").as_uri())
        page.wait_until("document.title.startsWith('PASSED')")
        for kind, text, count in [("", "vst", 1), ("", "", 7), ("deadlock", "", 1)]:
            page.evaluate("history.back()")
            state = "[...document.querySelectorAll('[name=text], [name=kind]')].map(e => e.value)"
            page.wait_until(f"String({state}) == '{text},{kind}'")
            self.assertEqual(len(self.shown()), count)

    def test_a_link_opens_and_marks_an_entry(self) -> None:
        page = self.open("sample")
        note = page.each(".finding:not([open])", "e.id")[-1]
        self.assertEqual(page.each(f"[id='{note}'] a.link", "e.hash"), [f"#{note}"])
        page.evaluate(f"location.hash = '{note[:8].upper()}&kind=race'")
        page.wait_until("document.querySelector('.marked') != null")
        self.assertEqual(self.shown(".marked[open]", "e.id"), [note])
        self.open("sample", "#0000000000000000")
        self.assertIn("no finding 0000", self.shown(".missing", "e.textContent")[0])

    def test_the_keyboard_copies_the_rerun_line_whole(self) -> None:
        page = self.open("large")
        line = "racegate run -- /opt/suite 'two  spaces'"
        page.each(".finding:first-of-type > summary a", "e.focus()")
        for _ in range(4):
            if page.evaluate("document.activeElement.textContent") != line:
                page.press("Tab")
        self.assertEqual(page.evaluate("String(getSelection())"), line)
        page.press("Tab")
        page.press("Enter")
        page.each("[name=text]", "e.focus()")
        page.press("v", control=True)
        self.assertEqual(page.each("[name=text]", "e.value"), [line])

    def test_stacks_and_pictures(self) -> None:
        self.open("sample")
        self.photograph("desktop")
        later, earlier = self.boxes("[data-kind=race] .race > section")
        self.assertEqual(later["top"], earlier["top"])
        self.assertLess(later["right"], earlier["left"])
        self.assertIn("vst1q_f32", self.texts(".race pre")[0])
        overlap, later, earlier = (
            self.boxes(f"[data-kind=race] rect.{name}") for name in ("overlap", "later", "earlier")
        )
        self.assertEqual(len(overlap), 64)
        self.assertAlmostEqual(overlap[0]["left"], later[0]["left"], delta=2)
        self.assertAlmostEqual(overlap[0]["right"], earlier[0]["right"], delta=2)
        self.assertRegex(self.texts("figcaption")[0], r"in common: bytes \d+-\d+")
        self.assertEqual(self.texts("[data-kind=lock-order] .node"), ["'global1'", "'global2'"])

    def test_long_cycles_lead_to_their_stacks(self) -> None:
        page = self.open("large")
        names = self.texts(".node")
        self.assertEqual(len(set(names)), 12 + 140)
        self.assertIn("'größenänderung::Zwischenspeicher::Sperre für Kachel 12/11'", names)
        self.assertIn("24 more stacks did not fit", self.texts(".finding .warning")[0])
        self.activate(".cycle li:nth-child(5) a")
        self.assertRegex(self.texts(".marked h3")[0], r"thread 5 took .*/5'")
        self.assertTrue(0 <= self.boxes(".marked")[0]["top"] < page.evaluate("innerHeight"))

    def test_a_phone_can_read_it(self) -> None:
        for name in ("sample", "large"):
            page = self.open(name, width=PHONE)
            self.assertLessEqual(page.evaluate("innerWidth"), PHONE)
            self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), PHONE)
            labels = [box for box in self.boxes("figure span:not(:empty)") if box["width"]]
            self.assertGreaterEqual(min(box["height"] for box in labels), 12)
            self.assertLessEqual(max(box["right"] for box in labels), PHONE)
            page.evaluate("document.querySelector('.finding').scrollIntoView()")
            self.photograph(f"phone-{name}")
            page.evaluate("document.querySelector('.cycle').scrollIntoView()")
            self.photograph(f"phone-{name}-cycle")
        self.assertEqual(self.texts("summary b")[0], "data race on 'Cache<...>::table'")

    def test_names_stay_text(self) -> None:
        page = self.open("awkward")
        self.assertEqual(page.evaluate("document.title"), "FAILED: 4 findings - suite - racegate")
        self.assertEqual(page.evaluate("document.scripts.length"), 1)
        self.assertEqual(page.each("[src], [href]:not([href^='#'])", "e.tagName"), [])
        self.assertIn(MARKUP, self.texts(".finding li")[2])
        self.assertEqual(self.choose("test", self.texts("[name=test] option")[1]), ["lock-order"])

    def test_each_verdict_has_its_own_look(self) -> None:
        looks = []
        for name in ("clean", "cut", "failed"):
            page = self.open(name)
            looks.append(
                (
                    page.evaluate("document.title"),
                    *page.each("h1 span", "getComputedStyle(e).color"),
                )
            )
            self.assertEqual(self.shown("select", "e.name"), [])
        self.assertEqual([len(set(column)) for column in zip(*looks, strict=True)], [3, 3])
        self.assertIn("failed with status 3: /opt/suite", self.texts(".command")[0])

    def test_what_ran_in_parallel(self) -> None:
        self.open("sample")
        self.assertEqual(self.texts(".by-file td + td"), ["2 of 5", "1 of 2"])
        self.assertIn("lines that only ran alone: 12-22", self.texts(".by-file li"))
        self.assertEqual(self.texts(".by-kernel td + td"), ["1 of 1"] * 4)


class FirefoxTest(PageTest):
    browser = Firefox


if __name__ == "__main__":
    unittest.main()
