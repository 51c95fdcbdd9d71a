"""Terraform's own checks."""

import json
import re

import pytest

from tests.harness import REPOSITORY

from .roles import INFRA


def test_the_module_is_formatted(module):
    done = module.run("terraform", "fmt", "-check", "-recursive")
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("folder", [".", "examples/minimal", "examples/full"])
def test_it_validates_without_warnings(module, folder):
    module.init(folder)
    report = json.loads(module.run("terraform", "validate", "-json", inside=folder).stdout)
    assert (report["valid"], report["diagnostics"]) == (True, [])


def test_tflint_finds_nothing(module):
    module.init()
    done = module.run("tflint", "--recursive", "--no-color", f"--config={module.path / '.tflint.hcl'}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_terraform_test_passes(made):
    assert {"default", "remove", "tag", "full"} <= made.keys()


@pytest.mark.parametrize("example", ["minimal", "full"])
def test_an_examples_values_fill_its_required_variables(example):
    folder = INFRA / "examples" / example
    blocks = dict(re.findall(r'(?ms)^variable "(\w+)" \{(.*?)^\}', (folder / "variables.tf").read_text()))
    required = {name for name, body in blocks.items() if not re.search(r"(?m)^ +(default|sensitive) +=", body)}
    given = set(re.findall(r"(?m)^(\w+) +=", (folder / "terraform.tfvars.example").read_text()))
    assert required <= given <= blocks.keys()


def test_the_manual_names_every_variable_and_output():
    source = (INFRA / "variables.tf").read_text() + (INFRA / "outputs.tf").read_text()
    manual = (REPOSITORY / "docs" / "module.md").read_text(encoding="utf-8")
    names = re.findall(r'(?m)^(?:variable|output) "(\w+)"', source)
    assert names
    assert [name for name in names if f"`{name}`" not in manual] == []
