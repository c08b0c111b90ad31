import os
import traceback

import pytest

from slateplane import Client, SlateplaneError
from slateplane._settings import Settings

# Only the proxy is ever asked for this name.
FAR_GATEWAY = "gateway.test"
PASSWORD = "s3cret"


@pytest.fixture(autouse=True)
def only_these_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("no_proxy", ["", "127.0.0.1,fd00::/8"])
def test_loopback_goes_direct(monkeypatch, proxy, variable, no_proxy):
    monkeypatch.setenv(variable, proxy.url)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    with Client() as client:
        assert (client.whoami()["identity"], proxy.seen) == ("apikey:agent", [])


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("localhost", "", True),
        ("Gateway.Localhost.:1", "", True),
        ("127.8.0.1", "", True),
        ("[::1]:8080", "", True),
        ("[::ffff:127.0.0.1]", "", True),
        ("localhost.test", "", False),
        ("a.test", "b.test, *", True),
        ("a.svc.test", "x .SVC.test", True),
        ("a.svc.test", "*.svc.test", True),
        ("asvc.test", "svc.test", False),
        ("a.test:8080", "a.test:8080", True),
        ("a.test:8080", "a.test:80,,[,::,.", False),
        ("192.0.2.7", "fd00::/8,192.0.2.0/24", True),
        ("192.0.2.7:81", "192.0.2.7:81", True),
        ("192.0.2.7", "2.7,192.0.2.8/30", False),
        ("[fd00::7]", "127.0.0.1,fd00::/8", True),
        ("[2001:db8::7]:81", "[2001:db8::7]:81", True),
        ("[2001:db8::7]", "fd00::/8", False),
    ],
)
def test_no_proxy_takes_names_addresses_and_ranges(monkeypatch, host, no_proxy, is_direct):
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (Settings(f"http://{host}").proxy is None) == is_direct


def test_another_host_is_reached_through_the_proxy(monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:pass@"))
    with Client(f"http://{FAR_GATEWAY}") as client:
        assert client.whoami()["identity"] == "apikey:agent"
    assert proxy.seen == [(f"http://{FAR_GATEWAY}/v1/whoami", None)]
    assert proxy.last_headers["Proxy-Authorization"] == "Basic bWU6cGFzcw=="


@pytest.mark.parametrize(
    ("scheme", "fault", "code"),
    [
        ("http", 502, "UNAVAILABLE"),
        ("http", 407, "BAD_RESPONSE"),
        ("http", "lose the reply", "UNREACHABLE"),
        ("https", None, "UNREACHABLE"),
    ],
)
def test_an_error_names_the_proxy_and_no_secret(monkeypatch, proxy, scheme, fault, code):
    monkeypatch.setenv(f"{scheme}_proxy", proxy.url.replace("//", f"//me:{PASSWORD}@"))
    proxy.faults = [fault, fault]
    with (
        Client(f"{scheme}://{FAR_GATEWAY}", retries=0) as client,
        pytest.raises(SlateplaneError, match=f"{code}.*through the proxy {proxy.url}") as raised,
    ):
        client.whoami()
    printed = "".join(traceback.format_exception(raised.value))
    assert PASSWORD not in printed and os.environ["SLATEPLANE_TOKEN"] not in printed
    # Error reporters follow these even where a traceback hides them.
    assert (raised.value.__cause__, raised.value.__context__) == (None, None)


@pytest.mark.parametrize("value", ["socks5://127.0.0.1:1", f"http://me:{PASSWORD}@[", "a:b"])
def test_a_proxy_that_cannot_be_used_is_named_by_its_variable(monkeypatch, value):
    monkeypatch.setenv("HTTP_PROXY", value)
    with pytest.raises(ValueError, match=r"^HTTP_PROXY must look like [^@]*$"):
        Client(f"http://{FAR_GATEWAY}")
