import json
import logging

import pytest

from .logs import NEW_409, error, naming
from .plans import create, name_of, plan

SECRET = "s3cret"
PLAN = plan(create(), variables={"password": {"value": SECRET}})


@pytest.fixture
def post(deployed):
    deployed.estate.save()

    def send(path, body, **params):
        reply = deployed.request("POST", path, body, **params)
        return reply.status_code, reply.get_body().decode()

    return send


def import_ids(reply):
    assert reply[0] == 200
    return [finding["import_id"] for finding in json.loads(reply[1])["findings"]]


def test_check_answers_a_plan(post, stray):
    assert import_ids(post("check", PLAN.encode())) == import_ids(post("check", PLAN.encode("utf-16"))) == [stray]
    assert stray in post("check", PLAN.encode(), format="markdown")[1]


def test_explain_takes_a_log_alone_or_with_a_plan(post, stray):
    assert import_ids(post("explain", error(naming(name_of(stray))).encode())) == [stray]
    assert import_ids(post("explain", {"log": error(NEW_409), "plan": json.loads(PLAN)})) == [stray]


def test_an_unsettled_error_is_an_incomplete_report(post):
    status, body = post("explain", {"log": error(NEW_409)})
    assert (status, json.loads(body)["complete"]) == (200, False)


def test_a_bad_body_is_a_400_that_quotes_nothing(post):
    bodies = [
        ("check", PLAN.encode()[:-3]),
        ("check", b""),
        ("explain", b""),
        ("explain", {"log": SECRET, "plans": {}}),
        ("explain", {"log": [SECRET]}),
        ("explain", {"log": SECRET, "plan": SECRET}),
    ]
    replies = [post(*each) for each in bodies]
    assert [(status, SECRET in body) for status, body in replies] == [(400, False)] * len(bodies)


def test_neither_plan_nor_log_is_stored_or_logged(post, stray, caplog, azurite, deployed):
    caplog.set_level(logging.DEBUG)
    store = azurite.new_container()
    deployed.estate.store = store.url
    deployed.estate.configure()
    replies = [
        post("check", PLAN.encode()),
        post("explain", {"log": SECRET + error(NEW_409), "plan": json.loads(PLAN)}),
    ]
    assert [import_ids(reply) for reply in replies] == [[stray]] * 2
    assert store.names()
    assert SECRET not in caplog.text + str(replies) + "".join(store.read(name).decode() for name in store.names())


def test_a_plan_that_is_nested_too_deeply_is_not_taken_for_a_log(deployed):
    reply = deployed.request("POST", "explain", b'{"log": "", "plan": ' + b"[" * 50_000 + b"]" * 50_000 + b"}")
    assert (reply.status_code, b"nested too deeply" in reply.get_body()) == (400, True)
