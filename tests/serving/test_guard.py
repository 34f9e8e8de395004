"""Who may ask. No request here leaves the test's process."""

import pytest

from driftrec.errors import InputError
from driftrec.serving.web.guard import check_exposure
from tests.serving.calls import event, refused, status

TOKEN = "a-token-for-the-tests"
BODY = {"events": [event()]}


def test_any_address_but_loopback_needs_a_token():
    for host in ("127.0.0.1", "localhost", "::1"):
        check_exposure(host, None)
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "shop.example"):
        check_exposure(host, TOKEN)
        with pytest.raises(InputError, match="needs a bearer token"):
            check_exposure(host, None)
    for token in ("", "short", "with a space in the middle"):
        with pytest.raises(InputError, match="at least 16"):
            check_exposure("127.0.0.1", token)


def test_the_host_header_must_name_this_machine(start):
    client = start()
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"):
        assert client.get("/v1/status", headers={"host": host}).status_code == 200
    for host in ("shop.example", "localhost.shop.example", "127.0.0.1.example", "a@localhost", ""):
        for path in ("/", "/v1/status"):
            assert refused(client.get(path, headers={"host": host})) == (403, "Host")


def test_other_sites_pages_cannot_write(start):
    client = start(refits=True)
    for headers in (
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
    ):
        assert refused(client.post("/v1/events", json=BODY, headers=headers)) == (403, "Origin")
        assert refused(client.post("/v1/refit", headers=headers)) == (403, "Origin")
        assert refused(client.delete("/v1/users/u01", headers=headers)) == (403, "Origin")
    as_form = client.post("/v1/events", json=BODY, headers={"content-type": "text/plain"})
    assert refused(as_form) == (415, "Content-Type")
    assert not status(client)["journal"]["position"]
    own = {"origin": "http://127.0.0.1:8000"}
    assert client.post("/v1/events", json=BODY, headers=own).status_code == 200


def test_with_a_token_everything_that_holds_data_needs_it(start):
    client, right = start(token=TOKEN), {"authorization": f"Bearer {TOKEN}", "host": "shop.example"}
    paths = client.get("/openapi.json", headers=right).json()["paths"]
    del paths["/healthz"]
    for path, methods in paths.items():
        for method in methods:
            for given in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
                answer = client.request(method, path, headers={"authorization": given})
                assert refused(answer) == (401, "Authorization")
    assert client.post("/v1/events", json=BODY, headers=right).status_code == 200
    assert client.get("/healthz").status_code == client.get("/").status_code == 200


def test_unknown_paths_and_methods_are_json_errors(start):
    client = start()
    assert refused(client.get("/docs")) == (404, None)
    assert refused(client.delete("/v1/status")) == (405, None)
