"""Each figure on a page is a cell of a written table, and each count leads to that many moments."""

import xml.etree.ElementTree as ET

import pytest

from tests.report.browser.audit import VISIT_FRAGMENTS, find_wrong_cells, is_rendering_of, list_fragments, read_table
from tests.report.pages import printed_pages

COUNT_MOMENTS = """(urls) => urls.map((url) => {
  history.replaceState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
  const heading = document.getElementById("selection-count")?.textContent.replace(",", "");
  return heading ? parseInt(heading) : document.querySelectorAll("#list tbody tr").length;
})"""


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [("0.31", 0.314, True), ("0.31", 0.316, False), ("\N{MINUS SIGN}0.2", 0.2, False), ("12%", 0.124, True),
     ("<0.1%", 0.002, False), ("\N{EN DASH}", 0.0, False), ("1,204", 1204, True)],
)  # fmt: skip
def test_the_comparison_allows_rounding_only(text, value, expected):
    assert is_rendering_of(text, value, 1) == expected


@pytest.mark.parametrize("report", ["match_report", "opposition_report", "season_report", "eventless_report"])
def test_every_view_fits_a_phone_and_shows_the_written_cells(phone, report, request):
    directory = request.getfixturevalue(report)
    phone.open(directory)
    result = phone.evaluate(VISIT_FRAGMENTS, list_fragments(phone, directory))
    assert result["problems"] == []
    assert sum(cell.endswith("_low") for cell, *_ in result["cells"]) > 20
    assert find_wrong_cells(directory, result["cells"]) == []

    if report in ("match_report", "opposition_report"):  # a season's index leads to its matches' pages
        links = {
            tuple(cell.split("/")[::2]): (url, text)
            for cell, text, _, url in result["cells"]
            if url and url.startswith("#")
        }
        assert len(links) >= 8
        urls, texts = zip(*links.values(), strict=True)
        assert dict(zip(links, phone.evaluate(COUNT_MOMENTS, urls), strict=True)) == dict(
            zip(links, map(int, texts), strict=True)
        )


def test_a_finding_leads_to_its_moments_and_their_clips(chromium, opposition_report):
    findings, page = read_table(opposition_report, "findings"), chromium.page
    chromium.open(opposition_report)
    assert page.locator(".finding").count() == len(findings)
    assert page.locator(".finding .evidence").count() == (findings.moments > 0).sum() > 0
    link = page.locator(".evidence").first
    moment_count = int(link.locator("[data-cell]").inner_text())
    link.click()
    assert page.inner_text("#selection-count").split()[0] == str(moment_count)

    clip_count = 0
    for button in page.locator(".by-match .clips").all():
        with page.expect_download() as download:
            button.click()
        timeline = ET.parse(download.value.path())
        clips = timeline.findall("ALL_INSTANCES/instance")
        assert {clip.findtext("code") for clip in clips} == {
            row.findtext("code") for row in timeline.findall("ROWS/row")
        }
        assert all(0 <= float(clip.findtext("start")) < float(clip.findtext("end")) for clip in clips)
        clip_count += len(clips)
    assert clip_count == moment_count

    clock = chromium.get_text("#selection tbody a")
    chromium.follow_link("#selection tbody a")
    assert page.inner_text("#list [aria-current] a") == clock and page.locator("#viewer .pitch").count() > 0


def test_the_briefing_prints_on_two_pages_with_shirt_numbers(browser, opposition_report):
    browser.open(opposition_report)
    titles, squad = browser.get_texts(".brief h2"), browser.get_texts(".squad li")
    assert titles == [
        "How they build up",
        "Their shape",
        "Set pieces",
        "Dangerous runners",
        "Where they concede",
        "Whom to press",
    ]
    first_page, second_page = printed_pages(browser.print_pdf())
    assert all(title in first_page for title in titles[:3]) and all(title in second_page for title in titles[3:])
    assert len(squad) == 11 and all(entry[entry.rindex("(") :] in first_page for entry in squad)


def test_paper_holds_every_view_and_column_of_a_match(chromium, match_report):
    chromium.open(match_report)
    screen_text = chromium.get_text("body")
    paper_text = " ".join(printed_pages(chromium.print_pdf()))
    assert chromium.get_text("body") == screen_text
    assert all(
        title in paper_text for title in ("Best chances", "Further ratings", "Space in defence", "could not support")
    )
    right_edge_px = chromium.evaluate("""() => {
      dispatchEvent(new Event("beforeprint"));
      return Math.max(...[...document.querySelectorAll("td, th")].map((cell) => cell.getBoundingClientRect().right));
    }""")
    assert right_edge_px <= 190 / 25.4 * 96 + 1
