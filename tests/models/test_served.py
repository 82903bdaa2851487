import itertools
import logging
import ssl
import time

import numpy as np
import pytest
import trustme
from support.proxy import DROP, Proxy
from support.samples import findings, photos, records, small_scores
from support.servers import ModelServer

import greedyfool
from greedyfool.core.images import resize
from greedyfool.transforms.upload import usual_upload

FLAGS = ["--size", 32, "--layout", "nchw", "--dtype", "float32"]
OPTIONS = {"size": 32, "layout": "nchw", "dtype": "float32"}
V2 = "/v2/models/small"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kserve(tmp_path_factory):
    server = ModelServer("kserve", tmp_path_factory.mktemp("kserve"))
    yield server
    server.kill()


@pytest.fixture
def audit(cli, folder, tmp_path):
    def run(url, out, *flags):
        return cli(
            "attack",
            folder,
            "--model",
            url,
            "--out",
            tmp_path / out,
            "--budget",
            150,
            "--method",
            "sparse",
            *FLAGS,
            *flags,
        )

    return run


def assert_fools(url, **options):
    result = greedyfool.attack(url, photos()[1], method="sparse", budget=300, **options)
    assert small_scores([result.image]).argmax() == result.predicted != result.label


def test_a_result_from_a_server_survives_uploads(kserve):
    photo, rng = photos(2, 120)[1], np.random.default_rng(7)
    result = greedyfool.attack(kserve.url + V2, photo, survive_upload=True, budget=2000, **OPTIONS)
    files = [result.image, *(usual_upload(result.image, rng) for _ in range(20))]
    fooled = small_scores([resize(image, (32, 32)) for image in files]).argmax(axis=1) != result.label
    assert result.image.shape == photo.shape and fooled[0] and fooled.mean() >= 0.9
    assert result.uploads_tried == 10 and result.uploads_held >= 9


@pytest.mark.parametrize("path", ["/v1/models/small:predict", f"{V2}/infer", "/v2/models/top3", "/v2/models/label"])
def test_kserve(kserve, path):
    with Proxy(kserve.url) as proxy:
        assert_fools(proxy.url + path, classes=10, **OPTIONS)
    assert all(("Inference-Header-Content-Length" in post.headers) == path.startswith("/v2") for post in proxy.posts)


def test_connections_are_kept(kserve):
    with Proxy(kserve.url) as proxy:
        greedyfool.load_model(proxy.url + V2, batch_size=1, **OPTIONS).classify(photos())
    assert len(proxy.posts) == 8 and len({post.port for post in proxy.posts}) == 1


def test_mlserver_describes_its_input_and_takes_only_json(tmp_path):
    server = ModelServer("mlserver", tmp_path)
    try:
        with Proxy(server.url) as proxy:
            assert_fools(proxy.url + V2, concurrency=1)
    finally:
        server.kill()
    kinds = [post.headers["Content-Type"] for post in proxy.posts]
    assert kinds[0] == "application/octet-stream" and set(kinds[-5:]) == {"application/json"}


def test_json_is_reached_though_each_refusal_of_binary_drops_the_next_request(kserve):
    def fault(request):
        binary = [post.headers["Content-Type"] == "application/octet-stream" for post in proxy.posts[-2:]]
        if request.body and any(binary):
            return (500, {}, b"") if binary[-1] else DROP
        return None

    with Proxy(kserve.url, fault) as proxy:
        assert_fools(proxy.url + V2, concurrency=1, **OPTIONS)


def test_missing_metadata_and_wrong_names_are_explained(kserve, refused, folder, tmp_path):
    attack = ["attack", folder, "--out", tmp_path / "run", "--model"]
    assert "pass --layout, --size, --dtype" in refused(*attack, kserve.url + V2)
    assert "404" in refused(*attack, kserve.url + "/v2/models/other")
    assert "/v2/models/NAME" in refused(*attack, kserve.url)


@pytest.mark.parametrize("stated", [False, True])
def test_the_largest_batch_is_respected(kserve, stated):
    def fault(request):
        if stated and request.path.endswith("/config"):
            return 200, {}, b'{"max_batch_size": 5}'
        return (400, {}, b"batch too large") if len(request.body) > 6 * 3072 * 4 else None

    with Proxy(kserve.url, fault) as proxy:
        assert_fools(proxy.url + V2, concurrency=1, **OPTIONS)
    assert sum(fault(post) is not None for post in proxy.posts) in ((0,) if stated else (1, 2, 3))


def test_faults_and_a_restart_change_no_result(kserve, audit, tmp_path):
    faults = itertools.cycle([DROP, (500, {}, b""), (503, {}, b""), (429, {"Retry-After": 0}, b"")])
    struck = set()

    def fault(request):
        """No request is struck twice, and the restart holds all others up, so the retries always suffice."""
        if request.number == 30:
            kserve.kill()
            kserve.start()
        if request.post % 8 == 1 and request.body not in struck:
            struck.add(request.body)
            return next(faults)
        return None

    assert audit(kserve.url + V2, "clean").status == 0
    with Proxy(kserve.url, fault) as proxy:
        outcome = audit(proxy.url + V2, "faulty", "--timeout", 600)
    assert outcome.status == 0 and "Queries retried" in outcome.out
    assert findings(tmp_path / "faulty") == findings(tmp_path / "clean")


def test_an_outage_stops_the_run_and_it_can_go_on(kserve, audit, tmp_path):
    with Proxy(kserve.url, lambda request: (503, {}, b"") if request.post > 25 else None) as proxy:
        outcome = audit(proxy.url + V2, "run", "--retries", 1)
        assert outcome.status == 1 and "out of reach" in outcome.err
        assert all(record["status"] == "fooled" for record in records(tmp_path / "run"))
        proxy.fault = lambda request: None
        assert audit(proxy.url + V2, "run").status == 0
    audit(kserve.url + V2, "clean")
    assert findings(tmp_path / "run") == findings(tmp_path / "clean")


def test_retry_after_and_the_rate_limit_are_waited_out(kserve):
    """A busy machine can only lengthen these waits."""
    with Proxy(kserve.url, lambda request: (429, {"Retry-After": 0.5}, b"") if request.post == 1 else None) as proxy:
        started = time.monotonic()
        result = greedyfool.attack(
            proxy.url + V2, photos()[0], method="sparse", budget=40, rate_limit=50, concurrency=1, **OPTIONS
        )
    assert result.retries >= 1 and proxy.posts[1].time - proxy.posts[0].time >= 0.5
    assert proxy.posts[-1].time - started >= 0.5 + (result.queries - 14) / 50


def test_secrets_go_only_to_the_server(kserve, audit, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)

    def echo(request):
        return (400, {}, f"{request.path} {request.headers}".encode()) if request.post > 60 else None

    with Proxy(kserve.url, echo) as proxy:
        monkeypatch.setenv("GREEDYFOOL_TOKEN", "hush-token")
        outcome = audit(proxy.url.replace("//", "//me:hush-word@") + V2 + "?key=hush-key", "run", "--batch-size", 1)
    assert proxy.posts[0].headers["Authorization"] == "Bearer hush-token" and "hush-key" in proxy.posts[0].path
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").glob("*.*"))
    assert b"***" in stored and b"hush" not in stored
    ours = [message for message in caplog.messages if kserve.url not in message]  # the rest is the proxy's
    assert "hush" not in outcome.out + outcome.err + "".join(ours)


@pytest.mark.parametrize(("status", "cause"), [(401, "GREEDYFOOL_TOKEN"), (307, "redirect")])
def test_a_refusal_or_a_redirect_stops_at_once(kserve, audit, status, cause):
    with (
        Proxy(kserve.url) as elsewhere,
        Proxy(kserve.url, lambda _: (status, {"Location": elsewhere.url}, b"")) as proxy,
    ):
        outcome = audit(proxy.url + V2, "run")
    assert outcome.status == 1 and cause in outcome.err
    assert (len(proxy.requests), elsewhere.requests) == (1, [])


def test_tls_is_verified(kserve, audit, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Proxy(kserve.url, tls=context) as proxy:
        assert "CERTIFICATE_VERIFY_FAILED" in audit(proxy.url + V2, "run").err
        assert proxy.requests == []
        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        assert_fools(proxy.url + V2, **OPTIONS)
