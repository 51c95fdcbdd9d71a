"""GitHub, Azure Repos and GitLab: which one a remote is, and how each opens, updates and closes a pull request."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import requests

from reconciler.model import urls
from reconciler.model.errors import DeliveryError, InputError
from reconciler.transport import http
from reconciler.transport.failures import service_said

_SCP = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]+):(?!//)(?P<path>.+)")
_AZURE_PATH = re.compile(r"(?:(?P<above>.+)/)?_git/(?:_optimized/|_full/)?(?P<repository>[^/]+)")
_PAGE, _MOST_PAGES = 50, 200
_OWNER_AND_NAME = re.compile(r"\w[\w. -]*(?:/[\w. -]+)+")


class Remote(NamedTuple):
    """Where a git remote points."""

    host: str
    path: str
    # Without credentials. Empty for SSH.
    url: str


class NewPullRequest(NamedTuple):
    """The branches and the text of a pull request to open or update."""

    branch: str
    base: str
    title: str
    description: str


class KnownPullRequest(NamedTuple):
    """One that the forge has."""

    number: int
    url: str
    base: str
    title: str
    description: str


# Takes the title and the description that a request has now, and gives the new ones.
Reword = Callable[[str, str], tuple[str, str]]


class Forge(ABC):
    """Opens and updates pull requests through the API of a git hosting service."""

    name: ClassVar[str]
    tokens: ClassVar[tuple[str, ...]]
    longest_description: ClassVar[int]
    git_user: ClassVar[str]
    description_field: ClassVar[str] = "description"
    # Ends the sentence "Check that the token …".
    needs: ClassVar[str]
    # The fields that close a request.
    closing: ClassVar[Mapping[str, str]]
    # What it answers for a repository that has a new name.
    moved: ClassVar[tuple[int, ...]] = ()

    def __init__(self, collection: str, environment: Mapping[str, str]) -> None:
        self.collection = collection
        self._variable = next((each for each in self.tokens if environment.get(each, "").strip()), self.tokens[0])
        self._token = environment.get(self._variable, "").strip()
        if not urls.is_secure(collection):
            raise InputError(f"{self.name}'s address has to be HTTPS, since a token goes there")
        if not self._token:
            raise InputError(f"A pull request on {self.name} needs a token in {' or '.join(self.tokens)}")
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError(f"{self._variable} has a line break or another character that no token has")

    @property
    def git_header(self) -> str:
        return f"Authorization: Basic {base64.b64encode(f'{self.git_user}:{self._token}'.encode()).decode()}"

    def propose(self, proposal: NewPullRequest, reword: Reword | None = None) -> tuple[str, bool]:
        """Its URL, and whether it is new. Without `reword`, a request that exists keeps its text."""
        found = self.open_request(proposal.branch)
        with self._expecting_requests():
            if not found:
                return self._known(self._create(proposal)).url, True
        before = found.title, found.description
        if reword and (after := reword(*before)) != before:
            self._update(found.number, title=after[0], **{self.description_field: after[1]})
        return found.url, False

    def open_request(self, branch: str) -> KnownPullRequest | None:
        with self._expecting_requests():
            return next(map(self._known, self._requests(branch, is_open=True)), None)

    def declined(self, branch: str) -> list[KnownPullRequest]:
        """Those that were closed without a merge, whether or not the branch is still there."""
        with self._expecting_requests():
            return list(map(self._known, self._requests(branch, is_open=False)))

    def close(self, request: KnownPullRequest, description: str) -> None:
        # The text comes first: Azure Repos lets nobody edit an abandoned request.
        self._update(request.number, **{self.description_field: description})
        self._update(request.number, **self.closing)

    @property
    @abstractmethod
    def clone_url(self) -> str: ...

    @abstractmethod
    def _requests(self, branch: str, *, is_open: bool) -> Iterator[Any]:
        """None that was merged, and none from a fork, which may have a branch of the same name."""

    @abstractmethod
    def _create(self, proposal: NewPullRequest) -> Any: ...

    @abstractmethod
    def _update(self, number: int, **fields: str) -> Any: ...

    @abstractmethod
    def _known(self, found: Any) -> KnownPullRequest: ...

    @contextmanager
    def _expecting_requests(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, AttributeError):
            raise DeliveryError(f"{self.name} did not answer with a pull request") from None

    def _pages(self, page: Callable[[int], Any]) -> Iterator[Any]:
        for number in range(_MOST_PAGES):
            yield from (listed := page(number))
            if len(listed) < _PAGE:
                return
        raise DeliveryError(f"{self.name} lists more than {_MOST_PAGES * _PAGE:,} pull requests")

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}"}

    def _call(self, method: str, path: str = "", query: Mapping[str, Any] = {}, **body: str) -> Any:
        try:
            reply = http.session().request(
                method,
                self.collection + path,
                params=query,
                json=body or None,
                headers={"Accept": "application/json", **self._headers()},
                timeout=(http.CONNECT_SECONDS, http.READ_SECONDS),
                allow_redirects=False,
            )
        except requests.RequestException:
            raise DeliveryError(f"{urlsplit(self.collection).hostname} did not answer") from None
        try:
            answer = reply.json()
        except ValueError:
            answer = None
        if reply.status_code not in (200, 201) or answer is None:
            said = service_said(reply.content, (self._token, self.git_header.rpartition(" ")[2]))
            answered = f"{self.name} answered {reply.status_code}" + (f": {said}" if said else "")
            raise DeliveryError(f"{answered}. {self._advice(reply.status_code, said)}".strip())
        return answer

    def _advice(self, status: int, said: str) -> str:
        if status in self.moved:
            return "If the repository was renamed or moved, give its new address to `git remote set-url origin`."
        # GitHub also throttles with 403.
        if status == 429 or status >= 500 or "rate limit" in said.lower():
            return "Try again later."
        # Azure Repos answers a token that it does not know with its sign-in page.
        if status in (203, 302, 401):
            return f"The token in {self._variable} was not accepted: check that it has not expired."
        if status in (403, 404):
            address = "the remote's address, and " if status == 404 else ""
            return f"Check {address}that the token in {self._variable} {self.needs}."
        return ""


class GitHub(Forge):
    """Pull requests on GitHub, and on servers with its API."""

    name, tokens, longest_description, git_user = "GitHub", ("GITHUB_TOKEN", "GH_TOKEN"), 65_000, "x-access-token"
    needs, moved = "may write pull requests", (301, 307)
    description_field = "body"
    closing: ClassVar = {"state": "closed"}

    def _advice(self, status: int, said: str) -> str:
        if "Actions is not permitted to create" in said:
            return "Allow that in the repository's settings, under Actions, General, Workflow permissions."
        return super()._advice(status, said)

    @property
    def clone_url(self) -> str:
        api, _, path = self.collection.removesuffix("/pulls").rpartition("/repos/")
        return f"{_server_of(api)}/{path}.git"

    def _requests(self, branch: str, *, is_open: bool) -> Iterator[Any]:
        owner, repository = self.collection.split("/")[-3:-1]
        state = "open" if is_open else "closed"
        query = {"state": state, "head": f"{owner}:{branch}", "per_page": _PAGE, "limit": _PAGE}
        for each in self._pages(lambda number: self._call("GET", query={**query, "page": number + 1})):
            head = each["head"]
            is_own = (head.get("repo") or {}).get("full_name", "").lower() == f"{owner}/{repository}".lower()
            # Gitea passes over `head`, and has the name of a deleted branch only in `label`.
            if is_own and branch in (head["ref"], head.get("label")) and not each.get("merged_at"):
                yield each

    def _create(self, proposal: NewPullRequest) -> Any:
        return self._call(
            "POST", title=proposal.title, body=proposal.description, head=proposal.branch, base=proposal.base
        )

    def _update(self, number: int, **fields: str) -> Any:
        return self._call("PATCH", f"/{number}", {}, **fields)

    def _known(self, found: Any) -> KnownPullRequest:
        base, text = found["base"]["ref"], found.get("body") or ""
        return KnownPullRequest(found["number"], found["html_url"], base, found["title"], text)


class AzureRepos(Forge):
    """Pull requests on Azure DevOps, hosted or on a server."""

    name, longest_description, git_user = "Azure Repos", 4000, ""
    tokens = ("SYSTEM_ACCESSTOKEN", "AZURE_DEVOPS_EXT_PAT")
    needs = "has the permission Contribute to pull requests"
    closing: ClassVar = {"status": "abandoned"}
    _VERSION: ClassVar = {"api-version": "7.1"}

    @property
    def git_header(self) -> str:
        # A pipeline's token is a JSON Web Token, and a personal one is not.
        return f"Authorization: Bearer {self._token}" if "." in self._token else super().git_header

    def _headers(self) -> dict[str, str]:
        return {"Authorization": self.git_header.partition(": ")[2]}

    @property
    def clone_url(self) -> str:
        return self.collection.replace("/_apis/git/repositories/", "/_git/").removesuffix("/pullrequests")

    def _requests(self, branch: str, *, is_open: bool) -> Iterator[Any]:
        status = "active" if is_open else "abandoned"
        query = self._VERSION | {
            "searchCriteria.sourceRefName": f"refs/heads/{branch}",
            "searchCriteria.status": status,
        }
        listed = self._pages(lambda n: self._call("GET", query={**query, "$top": _PAGE, "$skip": n * _PAGE})["value"])
        # The list cuts a description off after 400 characters.
        return (self._call("GET", f"/{e['pullRequestId']}", self._VERSION) for e in listed if not e.get("forkSource"))

    def _create(self, proposal: NewPullRequest) -> Any:
        refs = {"sourceRefName": f"refs/heads/{proposal.branch}", "targetRefName": f"refs/heads/{proposal.base}"}
        return self._call("POST", "", self._VERSION, title=proposal.title, description=proposal.description, **refs)

    def _update(self, number: int, **fields: str) -> Any:
        return self._call("PATCH", f"/{number}", self._VERSION, **fields)

    def _known(self, found: Any) -> KnownPullRequest:
        number, base = found["pullRequestId"], found["targetRefName"].removeprefix("refs/heads/")
        url = f"{self.clone_url}/pullrequest/{number}"
        return KnownPullRequest(number, url, base, found["title"], found.get("description") or "")


class GitLab(Forge):
    """Merge requests on GitLab."""

    # A job's own token cannot open a merge request.
    name, tokens, longest_description, git_user = "GitLab", ("GITLAB_TOKEN",), 1_000_000, "oauth2"
    needs, moved = "has the scope api and the Developer role", (301, 302, 405)
    closing: ClassVar = {"state_event": "close"}

    def _headers(self) -> dict[str, str]:
        return {"PRIVATE-TOKEN": self._token}

    @property
    def clone_url(self) -> str:
        api, _, project = self.collection.removesuffix("/merge_requests").rpartition("/projects/")
        return f"{_server_of(api)}/{project.replace('%2F', '/')}.git"

    def _requests(self, branch: str, *, is_open: bool) -> Iterator[Any]:
        query = {"state": "opened" if is_open else "closed", "source_branch": branch, "per_page": _PAGE}
        listed = self._pages(lambda number: self._call("GET", query={**query, "page": number + 1}))
        return (each for each in listed if each["source_project_id"] == each["target_project_id"])

    def _create(self, proposal: NewPullRequest) -> Any:
        branches = {"source_branch": proposal.branch, "target_branch": proposal.base}
        return self._call("POST", "", {}, title=proposal.title, description=proposal.description, **branches)

    def _update(self, number: int, **fields: str) -> Any:
        return self._call("PUT", f"/{number}", {}, **fields)

    def _known(self, found: Any) -> KnownPullRequest:
        text = found.get("description") or ""
        return KnownPullRequest(found["iid"], found["web_url"], found["target_branch"], found["title"], text)


def is_address(repository: str) -> bool:
    """Whether it is a clone URL or `owner/name`."""
    return len(remote_of(repository).host) > 1 or _OWNER_AND_NAME.fullmatch(repository) is not None


def clone_url(address: str, environment: Mapping[str, str]) -> str:
    """Over HTTPS, since a pipeline has a token and seldom a key. `owner/name` is on the pipeline's own server."""
    if not remote_of(address).host:
        azure = environment.get("SYSTEM_COLLECTIONURI", "").rstrip("/")
        api = environment.get("CI_API_V4_URL") or environment.get("GITHUB_API_URL")
        if api or not azure:
            address = f"{_server_of(api or 'https://api.github.com')}/{quote(address)}"
        else:
            address = "{}/{}/_git/{}".format(azure, *map(quote, address.split("/")[-2:]))
    return forge_for(remote_of(address), environment).clone_url


def _server_of(api: str) -> str:
    server, count = re.subn(r"/api/v\d$", "", api.rstrip("/"))
    return server if count else server.replace("//api.", "//", 1)


def remote_of(url: str) -> Remote:
    if found := _SCP.fullmatch(url):
        return Remote(found["host"].lower(), _trimmed(found["path"]), "")
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise InputError("A repository's address has a host or a port that is not valid") from None
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return Remote(parts.hostname or "", _trimmed(parts.path), bare if urls.is_url(url) else "")


def forge_for(remote: Remote, environment: Mapping[str, str]) -> Forge:
    """A token goes only to the server that its pipeline's variables name or, without those, to the well-known one."""

    def root(variable: str, public_host: str, public_root: str) -> str | None:
        given = environment.get(variable, "").rstrip("/")
        if not given:
            return public_root if remote.host == public_host else None
        server = urlsplit(given)
        is_its_port = not remote.url or (urlsplit(remote.url).port or 443) == (server.port or 443)
        return (
            given if is_its_port and remote.host in (host := server.hostname or "", host.removeprefix("api.")) else None
        )

    if collection := _azure_collection(remote, environment.get("SYSTEM_COLLECTIONURI", "")):
        return AzureRepos(collection, environment)
    if api := root("CI_API_V4_URL", "gitlab.com", "https://gitlab.com/api/v4"):
        project = remote.path.removeprefix(urlsplit(api).path.removesuffix("/api/v4").strip("/") + "/")
        return GitLab(f"{api}/projects/{quote(project, safe='')}/merge_requests", environment)
    if api := root("GITHUB_API_URL", "github.com", "https://api.github.com"):
        return GitHub(f"{api}/repos/{quote('/'.join(remote.path.split('/')[-2:]))}/pulls", environment)
    raise InputError(
        f"The remote {remote.host or 'folder'} is not GitHub, Azure Repos or GitLab, or not the server that the "
        "token is for. Set GITHUB_API_URL, SYSTEM_COLLECTIONURI or CI_API_V4_URL to its server."
    )


def _azure_collection(remote: Remote, own: str) -> str | None:
    is_hosted = _is_hosted(remote.host) and (not own or _is_hosted(urlsplit(own).hostname or ""))
    if is_hosted and remote.path.startswith("v3/") and not remote.url:
        project, _, repository = remote.path.removeprefix("v3/").rpartition("/")
        server = "https://dev.azure.com"
    elif (found := _AZURE_PATH.fullmatch(remote.path)) and (is_hosted or remote.host == urlsplit(own).hostname):
        project, repository = found["above"] or "", found["repository"]
        # An address may leave out a project that has the repository's name. The API's may not.
        if _is_collection(remote.host, project, own):
            project = f"{project}/{repository}".lstrip("/")
        server = "{}://{}".format(*urlsplit((remote.url or own) if is_hosted else own)[:2])
    else:
        return None
    return f"{server}/{quote(project)}/_apis/git/repositories/{quote(repository)}/pullrequests"


def _is_hosted(host: str) -> bool:
    return host in ("dev.azure.com", "ssh.dev.azure.com") or host.endswith(".visualstudio.com")


def _is_collection(host: str, path: str, own: str) -> bool:
    """Whether the path ends at an organization or a collection, and so names no project."""
    if host.endswith(".visualstudio.com"):
        return path.lower() in ("", "defaultcollection")
    # A server's collections lie side by side, in a folder such as /tfs.
    folder = "" if host == "dev.azure.com" else _trimmed(urlsplit(own).path).rpartition("/")[0]
    return path.rpartition("/")[0].lower() == folder.lower()


def _trimmed(path: str) -> str:
    return unquote(path).strip("/").removesuffix(".git")
