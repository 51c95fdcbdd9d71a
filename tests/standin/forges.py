"""The pull requests of Azure Repos and GitLab, from their REST references. `git http-backend` serves git."""

import base64
import json
import os
import re
import subprocess
from urllib.parse import parse_qsl, urlsplit

from .loopback import LoopbackServer, Reply, json_reply

TOKEN = "made.up.token"


class Forge:
    """One bare repository at `path`, and its requests."""

    def __init__(self, folder):
        self.bare = folder / "bare"
        self.requests = []
        subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", self.bare], check=True)
        self.server = LoopbackServer(self._answer)
        self.clone_url = self.server.url + self.path

    def _answer(self, request):
        url = urlsplit(request.target)
        if url.path.startswith(f"{self.path}/"):
            return self._git(request, url)
        if not (found := re.fullmatch(re.escape(self.collection) + r"(?:/(\d+))?", url.path)):
            return json_reply({"message": "404 Not Found"}, 404)
        body = json.loads(request.body or "{}")
        return self.answer(request, dict(parse_qsl(url.query)), body, found[1] and self.requests[int(found[1]) - 1])

    def _git(self, request, url):
        if request.headers.get_all("Authorization") != [self.git_authorization]:
            return Reply(401, headers={"WWW-Authenticate": "Basic"})
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.bare),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "pipeline",
            "PATH_INFO": url.path.removeprefix(self.path),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"], input=request.body, env=variables, capture_output=True, check=True
        )
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        return Reply(200, body, dict(line.split(": ", 1) for line in head.decode().split("\r\n")))


class AzureRepos(Forge):
    path = "/org/My%20Project/_git/infra"
    collection = "/org/My%20Project/_apis/git/repositories/infra/pullrequests"
    git_authorization = f"Bearer {TOKEN}"

    @property
    def environment(self):
        return {"SYSTEM_COLLECTIONURI": f"{self.server.url}/org/", "SYSTEM_ACCESSTOKEN": TOKEN}

    def close(self, request):
        request["status"] = "abandoned"

    def answer(self, request, query, body, existing):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(203, b"<html>Sign in</html>")
        if "api-version" not in query or len(body.get("description", "")) > 4000:
            return json_reply({"message": "Invalid argument value."}, 400)
        if request.method == "GET" and existing:
            return json_reply(existing)
        if request.method == "GET":
            found = [each for each in self.requests if each["sourceRefName"] == query["searchCriteria.sourceRefName"]]
            found = [each for each in found if each["status"] == query.get("searchCriteria.status", "active")]
            # A list has only the start of each description.
            found = [each | {"description": each["description"][:400]} for each in found]
            return json_reply({"value": found, "count": len(found)})
        if existing and request.method == "PATCH":
            if existing["status"] != "active" and "status" not in body:
                return json_reply({"message": "TF401181: The pull request cannot be edited due to its state."}, 400)
            existing.update(body)
            return json_reply(existing)
        if any((each["sourceRefName"], each["status"]) == (body["sourceRefName"], "active") for each in self.requests):
            return json_reply({"message": "TF401179: An active pull request already exists."}, 409)
        self.requests.append({"pullRequestId": len(self.requests) + 1, "status": "active", **body})
        return json_reply(self.requests[-1], 201)


class AzureReposByShortAddress(AzureRepos):
    """The project has the repository's name, which its address may then leave out."""

    path = "/org/_git/infra"
    collection = "/org/infra/_apis/git/repositories/infra/pullrequests"

    def _answer(self, request):
        if request.target.startswith("/org/_apis/git/repositories/infra/"):
            message = "A project name is required in order to reference a Git repository by name."
            return json_reply({"message": message}, 400)
        return super()._answer(request)


class GitLab(Forge):
    path = "/group/team/infra.git"
    collection = "/api/v4/projects/group%2Fteam%2Finfra/merge_requests"
    git_authorization = f"Basic {base64.b64encode(f'oauth2:{TOKEN}'.encode()).decode()}"

    @property
    def environment(self):
        return {"CI_API_V4_URL": f"{self.server.url}/api/v4", "GITLAB_TOKEN": TOKEN}

    def close(self, request):
        request["state"] = "closed"

    def answer(self, request, query, body, existing):
        if request.headers["PRIVATE-TOKEN"] != TOKEN:
            return json_reply({"message": "401 Unauthorized"}, 401)
        if request.method == "GET":
            found = [each for each in self.requests if each["source_branch"] == query["source_branch"]]
            return json_reply([each for each in found if query.get("state", "all") in ("all", each["state"])])
        if existing and request.method == "PUT":
            if body.pop("state_event", None) == "close":
                self.close(existing)
            existing.update(body)
            return json_reply(existing)
        if any((each["source_branch"], each["state"]) == (body["source_branch"], "opened") for each in self.requests):
            return json_reply({"message": ["Another open merge request already exists for this source branch"]}, 409)
        number = len(self.requests) + 1
        facts = {"id": 900 + number, "iid": number, "source_project_id": 7, "target_project_id": 7, "state": "opened"}
        self.requests.append(
            {**facts, "web_url": f"{self.server.url}/group/team/infra/-/merge_requests/{number}", **body}
        )
        return json_reply(self.requests[-1], 201)
