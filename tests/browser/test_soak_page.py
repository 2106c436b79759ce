"""Reads the HTML report of a soak in Chromium.

Usage: test_soak_page.py TENSOR_CONFORM DIRECTORY
"""

import json
import subprocess
import sys
import unittest

from selenium import webdriver
from test_page import FOLDER, MARKUP, RUNNER, Line, start_browser

# What an A4 sheet has between its margins.
PRINTED_PIXELS = 700


def soak(names: list[str], slow: tuple[int, int]) -> list[Line]:
    """The records of a cluster with one slow link."""
    count = len(names)
    header = dict.fromkeys(["suite_version", "mpi", "transport", "port", "date", "repeat"], "text")
    header |= {"type": "header", "format_version": 1, "command": "soak", "planned_seconds": 60}
    header |= {"min_bandwidth": None, "hosts": names, "rank_hosts": list(range(count))}
    lines: list[Line] = [header]
    for a, name in enumerate(names):
        host: Line = {"type": "host", "name": name, "messages": 9, "bytes": 9}
        host |= {f"errors_{sort}": 0 for sort in ["sent", "received", "local", "in_world"]}
        host |= {"meetings": [1] * count, "latency": [2] * count, "errors": [0] * count}
        host["bandwidth"] = [1 if (a, b) == slow else 20 + (a + b) % 3 for b in range(count)]
        lines.append(host)
    ends = [names[end] for end in slow]
    suspect = {"hosts": ends, "kind": "slow", "cause": "bandwidth", "evidence": ends}
    summary: Line = {"type": "summary", "verdict": "fail", "final": True, "finished": True}
    summary |= dict.fromkeys(["seconds", "rounds", "messages", "bytes", "largest_bytes"], 9)
    summary |= dict.fromkeys(["pairs", "pairs_tested"], count * (count - 1) // 2)
    summary |= {"stopped": None, "errors": 0, "notes": [], "suspect_count": 1}
    return [*lines, summary | {"suspects": [suspect]}]


class SoakPage(unittest.TestCase):
    browser: webdriver.Chrome

    @classmethod
    def setUpClass(cls) -> None:
        FOLDER.mkdir(parents=True, exist_ok=True)
        cls.browser = start_browser(scripts=True)
        cls.addClassCleanup(cls.browser.quit)

    def open(self, name: str, lines: list[Line]) -> None:
        stored, page = FOLDER / f"{name}.jsonl", FOLDER / f"{name}.html"
        stored.write_text("".join(json.dumps(line) + "\n" for line in lines))
        words = [RUNNER, "report", stored, "--html", page]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 1, done.stderr)
        stored.unlink()
        self.assertLess(page.stat().st_size, 1e6)
        self.browser.get(page.as_uri())
        self.browser.save_screenshot(str(FOLDER / f"{name}.png"))
        self.assertEqual(self.browser.get_log("browser"), [])

    def each(self, selector: str, value: str) -> list[str]:
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {value})"
        return list(self.browser.execute_script(script, selector))

    def test_one_link_in_a_million_stands_out(self) -> None:
        self.open("soak_large", soak([f"n{i + 1}" for i in range(1000)], (411, 876)))
        for place in ["#close", "#all"]:
            cells = f"{place} .bandwidth td[title]"
            colours = self.each(cells, "getComputedStyle(e).backgroundColor")
            titles = self.each(cells, "e.title")
            odd = [title for title, c in zip(titles, colours, strict=True) if c != colours[-1]]
            self.assertEqual(odd, ["n412 to n877: 1.00 GB/s"])
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.setEmulatedMedia", {"media": ""})
        self.assertLess(max(map(int, self.each(".map", "e.offsetWidth"))), PRINTED_PIXELS)

    def test_names_stay_text(self) -> None:
        names = [MARKUP, '"><img src=x>', "n3"]
        self.open("soak_markup", soak(names, (0, 1)))
        self.assertEqual(self.each("section li", "e.textContent"), names[:2])
        self.assertIn(f"{names[1]} to n3: 20.0 GB/s", self.each("td", "e.title"))
        self.assertEqual(self.each("img, script", "e.tagName"), [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
