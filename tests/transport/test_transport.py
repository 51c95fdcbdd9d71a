"""Blob reads, and the HTTP beneath all clients."""

import gzip
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import ContentSettings, generate_container_sas

from reconciler.azure.api import Api
from reconciler.azure.credentials import signed_in_identity
from reconciler.azure.graph import Graph
from reconciler.azure.reader import Reader
from reconciler.azure.writer import Writer
from reconciler.model import ids
from reconciler.model.errors import InputError, ReadError, StoreError
from reconciler.model.limits import MEGABYTE
from reconciler.model.live import Assignment
from reconciler.setup.wiring import Wiring
from reconciler.transport import blob_reader, http
from reconciler.transport.blob_reader import download_blob, list_blobs
from reconciler.transport.blobs import blob_service, parse_blob_url
from tests.standin.loopback import LoopbackServer, Reply, json_reply
from tests.support import GROUP, guid

AWKWARD_NAMES = ["a b/c+d", "a b/c%20d", "a b/é?x=1&y#z", "a b/app.tfstateenv:dev", "a b/~(1)[2]'"]
BLOB_HEADERS = {"ETag": '"1"', "x-ms-blob-type": "BlockBlob", "Content-Range": "bytes 0-1/2"}
XML = {"Content-Type": "application/xml"}
EMPTY_LIST = b"<EnumerationResults><Blobs/><NextMarker>%s</NextMarker></EnumerationResults>"


@pytest.fixture
def container(azurite, standin):
    return azurite.new_container()


def client_of(url, environment=None):
    return blob_service(parse_blob_url(url), signed_in_identity, environment or {})


def signed(server):
    return client_of(f"{server.url}/account/states?sig=x")


@pytest.mark.parametrize("sign_in", ["identity", "key", "signature in the URL", "signature in the environment"])
def test_awkward_names_are_listed_over_pages_and_downloaded(container, azurite, monkeypatch, sign_in):
    monkeypatch.setattr(blob_reader, "PAGE_SIZE", 2)
    for name in [*AWKWARD_NAMES, "elsewhere"]:
        container.put(name, name)
    expiry = datetime.now(UTC) + timedelta(hours=1)
    signature = generate_container_sas(azurite.account, container.name, azurite.key, permission="rl", expiry=expiry)
    client = {
        "identity": lambda: client_of(container.url),
        "key": lambda: client_of(container.url, {"ARM_ACCESS_KEY": azurite.key}),
        "signature in the URL": lambda: client_of(f"{container.url}?{signature}"),
        "signature in the environment": lambda: client_of(container.url, {"ARM_SAS_TOKEN": f"?{signature}"}),
    }[sign_in]()
    listed = list_blobs(client.get_container_client(container.name), "a b/")
    assert sorted(blob.name for blob in listed) == sorted(AWKWARD_NAMES)
    for blob in listed:
        assert download_blob(client, f"{container.name}/{blob.name}") == (blob.name.encode(), blob.etag)
    assert download_blob(client, f"{container.name}/elsewhere", first_bytes=4).data == b"else"
    with pytest.raises(ReadError) as unchanged:
        download_blob(client, f"{container.name}/{listed[0].name}", unless_etag=listed[0].etag)
    assert unchanged.value.status == 304


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_a_blob_is_read_up_to_the_limit_and_refused_past_it(container, encoding):
    content = b"x" * 3 * MEGABYTE
    stored = gzip.compress(content) if encoding else content
    container.client.upload_blob("big", stored, content_settings=ContentSettings(content_encoding=encoding))
    client = client_of(container.url)
    assert download_blob(client, f"{container.name}/big", limit=3 * MEGABYTE).data == content
    with pytest.raises(ReadError, match="larger than the limit of 2 MB"):
        download_blob(client, f"{container.name}/big", limit=2 * MEGABYTE)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(200, b"<html><body>Sign in to the proxy</body></html>"), "could not be understood"),
        (Reply(200, b"<EnumerationResults/>", XML), "could not be understood"),
        (Reply(200, b"<html><body>Sign in to the proxy</body></html>", XML), "could not be understood"),
        (Reply(200, b""), "could not be understood"),
        (Reply(200, EMPTY_LIST % b"again", XML), "round in a circle"),
        (Reply(200, EMPTY_LIST % b"", XML, cut_short=True), "could not be understood"),
        (Reply(302, b"", {"Location": "/login"}), "302: it is a redirect"),
    ],
)
def test_no_other_reply_passes_for_an_empty_container(reply, cause):
    with closing(LoopbackServer(lambda _: reply)) as server, pytest.raises(ReadError, match=cause):
        list_blobs(signed(server).get_container_client("states"), "")


def test_a_list_may_start_with_a_byte_order_mark_as_azures_does():
    with closing(LoopbackServer(lambda _: Reply(200, b"\xef\xbb\xbf" + EMPTY_LIST % b"", XML))) as server:
        assert list_blobs(signed(server).get_container_client("states"), "") == []


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, b"<html>Your download is being scanned</html>", {"ETag": '"page"'}),
        Reply(200, b""),
        Reply(206, b"{}", BLOB_HEADERS | {"Content-Range": "bytes 0-1/500"}),
        Reply(304),
        Reply(404, b"<html>Blocked</html>"),
    ],
)
def test_a_proxys_reply_passes_for_neither_a_state_nor_settings_nor_an_absent_document(reply):
    with closing(LoopbackServer(lambda _: reply)) as server:
        url = f"{server.url}/account/container/name?sig=x"
        with pytest.raises(ReadError):
            download_blob(signed(server), "states/prod/network")
        with pytest.raises(InputError):
            Wiring(config=url)
        with pytest.raises(StoreError):
            Wiring(flags={"store": url}).store.acknowledgements.read()


def test_a_proxys_404_does_not_prove_that_an_assignment_or_a_principal_is_gone(standin):
    with closing(LoopbackServer(lambda _: Reply(404, b"<html>Blocked</html>"))) as server:
        api = Api(server.url, signed_in_identity())
        with pytest.raises(ReadError, match="a proxy may have answered"):
            Reader(api).assignment(ids.id_at(GROUP, guid("name")))
        with pytest.raises(ReadError, match="a proxy may have answered"):
            Graph(api).is_recoverable(guid("who"))


def test_arms_own_404_needs_no_error_code(standin):
    with closing(LoopbackServer(lambda _: Reply(404, b"", {"x-ms-correlation-request-id": guid(1)}))) as server:
        assert Reader(Api(server.url, signed_in_identity())).assignment(ids.id_at(GROUP, guid("name"))) is None


@pytest.mark.parametrize("quoted", ["/a?sv=1&sig=SECRET", "sv=1&sig=SECRET", "%2Fa%3Fsv%3D1%26sig%3DSECRET"])
def test_an_error_that_quotes_the_signature_is_not_passed_on(quoted):
    reply = json_reply({"error": {"code": "Blocked", "message": f"blocked {quoted}"}}, 403)
    with closing(LoopbackServer(lambda _: reply)) as server:
        document = Wiring(flags={"store": f"{server.url}/account/store?sv=1&sig=SECRET"}).store.watch
        for use in (document.read, lambda: document.create({})):
            with pytest.raises(StoreError, match="403") as refused:
                use()
            assert "SECRET" not in str(refused.value)


def test_a_download_that_is_cut_short_is_repeated():
    replies = iter([Reply(200, b"whole", BLOB_HEADERS, cut_short=True), Reply(200, b"whole", BLOB_HEADERS)])
    with closing(LoopbackServer(lambda _: next(replies))) as server:
        assert download_blob(signed(server), "states/a").data == b"whole"


def test_neither_cookies_nor_netrc_reach_a_request(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    seen = []

    def answer(request):
        seen.extend(name.lower() for name in request.headers)
        return Reply(200, b"{}", BLOB_HEADERS | {"Set-Cookie": "affinity=1"})

    with closing(LoopbackServer(answer)) as server:
        assert [download_blob(signed(server), "states/a").data for _ in range(2)] == [b"{}", b"{}"]
    assert {"cookie", "authorization"}.isdisjoint(seen)


@pytest.mark.parametrize(("no_proxy", "answer"), [("", b"proxy"), ("127.0.0.1", b"direct")])
def test_the_proxy_variables_are_followed(monkeypatch, no_proxy, answer):
    with (
        closing(LoopbackServer(lambda _: Reply(200, b"proxy", BLOB_HEADERS))) as proxy,
        closing(LoopbackServer(lambda _: Reply(200, b"direct", BLOB_HEADERS))) as server,
    ):
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert download_blob(signed(server), "states/a").data == answer


def test_each_host_keeps_its_own_way_past_the_proxy(monkeypatch):
    with (
        closing(LoopbackServer(lambda _: Reply(200, b"proxy", BLOB_HEADERS))) as proxy,
        closing(LoopbackServer(lambda _: Reply(200, b"direct", BLOB_HEADERS))) as server,
    ):
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        hosts = [server.url, server.url.replace("127.0.0.1", "localhost")] * 2
        answers = [http.session().get(f"{host}/{number}").content for number, host in enumerate(hosts)]
    assert answers == [b"direct", b"proxy"] * 2
    assert http.host_settings.cache_info().misses == 2


def test_a_certificate_that_is_not_trusted_is_refused(certificates, monkeypatch):
    with closing(LoopbackServer(lambda _: Reply(200, b"{}", BLOB_HEADERS), certificates.server_context())) as server:
        assert download_blob(signed(server), "states/a").data == b"{}"
        http.host_settings.cache_clear()
        monkeypatch.delenv("REQUESTS_CA_BUNDLE")
        monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
        with pytest.raises(ReadError, match="no answer"):
            download_blob(signed(server), "states/a")


def test_each_arm_call_has_a_request_id_and_an_error_shows_it(standin):
    sent = []

    def refuse(request):
        sent.append(request.headers["x-ms-client-request-id"])
        return json_reply({"error": {"code": "AuthorizationFailed", "message": "No."}}, 403)

    with closing(LoopbackServer(refuse)) as server:
        api = Api(server.url, signed_in_identity())
        with pytest.raises(ReadError) as refused:
            Reader(api).assignments(GROUP)
        written = Writer(api, Reader(api)).delete(Assignment(ids.id_at(GROUP, guid("name")), "", None, GROUP, ""))
    assert (sent[0] in str(refused.value), sent[1] in written.problem, len(set(sent))) == (True, True, 2)
