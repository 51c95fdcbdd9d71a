"""Reads a posted card."""

import json
import subprocess

from tests.harness import REPOSITORY
from tests.harness.node import node_modules

PARSE = """
const cards = require("adaptivecards/dist/adaptivecards.js");
const context = new cards.SerializationContext(cards.Versions.v1_4), card = new cards.AdaptiveCard();
card.parse(JSON.parse(require("fs").readFileSync(0, "utf8")), context);
const events = Array.from({length: context.eventCount}, (_, n) => context.getEventAt(n));
console.log(JSON.stringify([...events, ...card.validateProperties().validationEvents].map(each => each.message)));
"""
# The parser lets a misspelt property pass.
PROPERTIES = {
    "AdaptiveCard": {"version", "msteams", "body"},
    "RichTextBlock": {"inlines", "spacing", "separator"},
    "TextRun": {"text", "size", "weight", "color", "fontType"},
    "TextBlock": {"text", "wrap"},
    "mention": {"text", "mentioned"},
    "ActionSet": {"actions"},
    "Action.OpenUrl": {"title", "url"},
    "Action.ToggleVisibility": {"title", "targetElements"},
    "Container": {"id", "isVisible", "items"},
}


def elements(value):
    if isinstance(value, dict) and "type" in value:
        yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from elements(member)


def content(message):
    return message["attachments"][0]["content"]


def text_of(message, folded=True):
    shown = [each for each in content(message)["body"] if folded or each.get("isVisible", True)]
    return "\n".join(each["text"] for each in elements(shown) if each["type"] == "TextRun")


def links_of(message):
    return {each["title"]: each["url"] for each in elements(content(message)) if each["type"] == "Action.OpenUrl"}


def faults_of(message):
    node_modules()
    card = content(message)
    parsed = subprocess.run(
        ["node", "-e", PARSE], input=json.dumps(card), cwd=REPOSITORY, capture_output=True, text=True, check=True
    )
    unknown = [
        each for each in elements(card) if set(each) - {"type"} - PROPERTIES[each["type"]] or each.get("text") == ""
    ]
    return json.loads(parsed.stdout) + unknown
