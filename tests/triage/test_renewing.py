"""`exemptions renew` and `exemptions prune`."""

import codecs
from datetime import timedelta

import pytest

from tests.standin import SUBSCRIPTION_SCOPE
from tests.support.estate import GROUP, RESOURCE, guid

TABLES = '''# Ours
[[exemptions]]  # first
reason = """has
[[exemptions]]
expires = 2020-01-01 "" """
role = 'Reader'
  "expires"  =  2020-01-01  # ask Ü
<
[[ "exemptions" ]]
reason = "# gone \\" ]"
assignment = "0c0ffee0-0000-4000-8000-000000000009"
expires = "2020-02-02"
[exemptions.as_decided]
condition = ""
>
# About alerts
[alerts]
'''
INLINE = """exemptions = [ # ours
  { reason = "expires = 2020-01-01 }, {", role = 'Reader', expires=2020-01-01 }, # ask Ü
<  { reason = '''#]''', role = "Owner", expires = 2020-02-02 } # gone
>]
"""
ONE_LINE = 'exemptions = [<{reason="a",role="Owner"},>{reason="b",role="Reader",expires=2020-01-01}]\n'


def listed(estate):
    return estate.json("exemptions").json["exemptions"]


@pytest.mark.parametrize("toml", [TABLES, INLINE, ONE_LINE])
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\n"),
    ],
)
def test_renew_and_prune_change_no_other_byte(estate, toml, mark, encoding, newline):
    def saved(text):
        return mark + text.replace("<", "").replace(">", "").replace("\n", newline).encode(encoding)

    estate.unmanaged()
    estate.configure(toml)
    text = estate.config.read_text()
    estate.config.write_bytes(saved(text))
    [key] = [each["id"] for each in listed(estate) if each["findings"]]
    commands = (("renew", key, "--until", "2099-01-31"), ("prune",))
    assert all("add --yes" in estate.run("exemptions", *each).out for each in commands)
    assert estate.config.read_bytes() == saved(text)
    assert [estate.run("exemptions", *each, "--yes").code for each in commands] == [0, 0]
    renewed = "2099-01-31".join(text.rsplit("2020-01-01", 1))
    assert estate.config.read_bytes() == saved(renewed[: renewed.index("<")] + renewed[renewed.index(">") :])


@pytest.mark.parametrize("present", ["", "exemptions = [\n]"])
def test_prune_takes_back_all_that_exempt_wrote(estate, present):
    estate.configure(present)
    before, grant = estate.config.read_text(), estate.unmanaged("vendor")
    estate.run("exempt", estate.scan().only["id"], "--reason", "Trial", "--until", "10d")
    assert "Reader for vendor on resource group rg-app (10 days left)" in estate.run("exemptions").out
    assert estate.run("exemptions", "renew", "--expiring", "--until", "90d", "--approved-by", "CISO", "-y").code == 0
    assert [(each["days_left"], each["exemption"]["approved_by"]) for each in listed(estate)] == [(90, "CISO")]
    assert "nothing to prune" in estate.run("exemptions", "prune", "--yes").out
    estate.tenant.revoke(grant)
    assert "nothing to prune" in estate.run("exemptions", "prune", "--expired", "--yes").out
    estate.run("exemptions", "prune", "--yes")
    assert estate.config.read_text() == before


@pytest.mark.parametrize("how", ["typed", "widened", "made again"])
def test_a_grant_that_has_widened_is_not_renewed(estate, how):
    grant = estate.unmanaged("vendor", condition="@Resource[x] StringEquals 'a'")
    if how == "typed":
        last = (estate.now() + timedelta(days=3)).date()
        estate.configure(f'exemptions = [{{ assignment = "{grant}", reason = "r", expires = {last} }}]')
        estate.scan()
    else:
        estate.run("exempt", estate.scan().only["id"], "--reason", "r", "--until", "3d")
    if how == "made again":
        estate.tenant.revoke(grant)
        estate.unmanaged("vendor")
    else:
        estate.tenant.edit(grant, condition=None)
    before = estate.config.read_bytes()
    run = estate.run("exemptions", "renew", "--expiring", "--until", "90d", "--yes")
    assert (run.code, "Since it was exempted, it" in run.out) == (3, True)
    estate.run("exemptions", "prune", "--yes")
    assert estate.config.read_bytes() == before


def test_only_complete_evidence_shows_that_one_is_unused(estate):
    entries = {
        "old": 'role = "Owner"\nexpires = 2020-01-01',
        "unused": f'scope = "{RESOURCE}"',
        "elsewhere": f'scope = "/subscriptions/{guid("other")}"',
        "above": 'scope = "/providers/Microsoft.Management/managementGroups/corp"',
    }
    estate.configure("".join(f'[[exemptions]]\nreason = "{name}"\n{rest}\n' for name, rest in entries.items()))

    def left():
        return [name for name in entries if f'"{name}"' in estate.config.read_text()]

    estate.put("app.tfstate", b"{ cut off")
    assert (estate.run("exemptions", "prune", "--yes").code, left()) == (3, ["unused", "elsewhere", "above"])
    estate.save()
    for scope in (GROUP, SUBSCRIPTION_SCOPE):
        estate.run("exemptions", "--scope", scope, "prune", "--yes")
    assert "unused" in left()
    assert (estate.run("exemptions", "prune", "--yes").code, left()) == (0, ["elsewhere", "above"])


def test_an_unknown_id_is_refused(estate):
    run = estate.run("exemptions", "renew", "nope", "--until", "9d")
    assert (run.code, "has no exemption 'nope'" in run.err) == (2, True)
