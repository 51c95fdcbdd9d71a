import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reconciler.model.coverage import Gap
from reconciler.model.findings import Fix, Severity, Step
from reconciler.model.text import one_line
from reconciler.reports.markdown import render_markdown
from reconciler.reports.markdown_text import prose

from .samples import HOSTILE_TEXTS, finding, full_report, many_findings, report, report_holding

COMMENT_LIMIT = 65_536
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub turns into a mention, a reference, a link, an emoji or mathematics, outside code.
LIVE_ON_GITHUB = re.compile(r"@\w|#\d|GH-\d|://|www\.\w|:[a-z]+:|\$")


def tokens_of(markdown):
    return [token for block in PARSER.parse(markdown) for token in (block, *(block.children or ()))]


def structure_of(markdown):
    tokens = [token for token in tokens_of(markdown) if token.type not in ("text", "code_inline")]
    return [(token.type, token.content if token.type.startswith("html") else "") for token in tokens]


def contents_of(markdown, *types):
    return [token.content for token in tokens_of(markdown) if token.type in types]


def visible_text(markdown):
    return "".join(contents_of(markdown, "text", "code_inline"))


def test_findings_come_worst_first():
    text = render_markdown(report(finding(1, severity=Severity.LOW), finding(2, severity=Severity.CRITICAL)))
    assert re.findall(r"^### (\w+)", text, re.MULTILINE) == ["Critical", "Low"]


def test_each_step_is_a_fenced_block_inside_details():
    hcl, apply, remove = finding().fix.steps
    text = render_markdown(report(finding()))
    inside = text[text.index("<details>") : text.index("</details>")]
    assert [(token.info, token.content.rstrip()) for token in tokens_of(inside) if token.type == "fence"] == [
        ("hcl", hcl.text),
        ("bash", apply.text),
        ("powershell", apply.powershell),
        ("bash", remove.text),
    ]
    assert "Or: remove it" in visible_text(inside)


def test_a_command_quoted_in_a_title_is_code():
    text = render_markdown(report(finding(fix=Fix("Check.", (Step("note", "Run `terraform plan` first."),)))))
    assert "terraform plan" in contents_of(text, "code_inline")


def test_an_uncertain_finding_is_marked():
    assert "(uncertain)" in render_markdown(report(finding(certain=False)))
    assert "(uncertain)" not in render_markdown(report(finding()))


def test_a_partial_report_says_what_was_not_read():
    text = visible_text(render_markdown(report(gaps=[Gap("network.tfstate", "access was denied")])))
    assert "The results are incomplete." in text
    assert "network.tfstate: access was denied" in text


def test_what_is_not_needed_or_not_judged_is_listed_without_a_warning():
    text = render_markdown(full_report(not_judged=[Gap("azurerm_role_assignment.new", "its scope is unknown")]))
    assert "[!WARNING]" not in text
    for remark in ("no permission to read names", "its scope is unknown", "2 minutes old", "3,700 of 4,000 used"):
        assert remark in visible_text(text)


def test_a_check_has_no_assignment_counts():
    assert "Terraform manages" not in render_markdown(report(finding(), command="check"))


def test_a_long_report_is_cut_between_findings_with_a_count():
    text = render_markdown(full_report(*many_findings(5000)))
    shown = text.count("\n### ")
    assert COMMENT_LIMIT * 0.9 < len(text) < COMMENT_LIMIT
    assert f"{5000 - shown:,} more findings did not fit" in text
    assert text.count("<details>") == text.count("</details>")


def test_long_lists_and_wide_characters_stay_under_the_limit():
    long = "𝕏@ " * 300
    gaps = [Gap(f"state {number}", long) for number in range(100)]
    findings = [finding(number, reason=long * 50, description=long) for number in range(100)]
    text = render_markdown(report(*findings, gaps=gaps, not_read=gaps, not_judged=gaps, notes=[long] * 100))
    assert len(text.encode()) < COMMENT_LIMIT
    assert "The results are incomplete." in text
    assert "\n### " in text


def test_a_fix_that_is_too_long_is_left_out_whole():
    text = render_markdown(report(finding(fix=Fix("Run it.", (Step("command", "Run", "echo " * 20_000),)))))
    assert "echo" not in text
    assert "too long for a comment" in text


@pytest.mark.parametrize("text", HOSTILE_TEXTS.values(), ids=HOSTILE_TEXTS)
def test_hostile_text_stays_text(text):
    markdown = render_markdown(report_holding(text))
    assert structure_of(markdown) == structure_of(render_markdown(report_holding("harmless")))
    assert f"Description: {one_line(text)}" in visible_text(markdown)
    assert not any(map(LIVE_ON_GITHUB.search, contents_of(markdown, "text")))


@given(st.text("ab1 \n`*_~[]()<>!#@&;:.\\|-=+\"'$/", max_size=30).filter(str.strip))
def test_any_prose_reads_back_as_it_was_written(text):
    markdown = prose(text)
    assert structure_of(markdown) == structure_of("plain")
    assert visible_text(markdown) == " ".join(text.split())
