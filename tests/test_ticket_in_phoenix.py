"""A ticket that was set with `context` finds its traces in a real Phoenix."""

import json
import re
import urllib.request

from support import claude
from support.home import REPOSITORY
from support.phoenix import phoenix  # noqa: F401

QUERY = """query ($filter: String!) { projects { edges { node {
    spans(first: 100, filterCondition: $filter) { edges { node { context { traceId } } } } } } } }"""


def traces_matching(server, condition):
    body = json.dumps({"query": QUERY, "variables": {"filter": condition}}).encode()
    request = urllib.request.Request(f"{server.url}/graphql", body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        answer = json.load(response)
    assert "errors" not in answer, answer
    projects = answer["data"]["projects"]["edges"]
    return {
        span["node"]["context"]["traceId"]
        for project in projects
        for span in project["node"]["spans"]["edges"]
    }


def test_the_documented_filter_finds_the_tickets_traces(home, phoenix):  # noqa: F811
    for seed, ticket in enumerate(["SHOP-12", "SHOP-123"], 8100):
        (folder := home.path / ticket).mkdir()
        home.call(
            "context", "--dir", folder, "--ticket", ticket, "--ticket", "EPIC-1", now=claude.LONG_AGO - 60
        )
        claude.session(home.claude, seed, cwd=str(folder)).turn()
    assert home.backfill(phoenix, "--header", "x-project-name=tickets").counts == {"exported": 4}
    spans = phoenix.wait_for(10, "tickets")
    expected = {
        span["context"]["trace_id"] for span in spans if span["attributes"]["grove.project"] == "SHOP-12"
    }
    condition = re.search(
        r"in Phoenix on\s+`(.*?)`", (REPOSITORY / "docs/live.md").read_text(encoding="utf-8")
    )[1]
    assert len(expected) == 2  # the turn, and the context trace
    assert traces_matching(phoenix, condition) == expected
