import pytest

from threatmodel.core.urls import linked_hosts, remote_host, web_address, web_urls


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("https://me@Shop.example.:8443/a", "shop.example"),
        ("shop.example/a", "shop.example"),
        ("http://app.localhost", None),
        ("http://[::1]/", None),
        ("http://[broken", None),
    ],
)
def test_the_remote_host_of_an_address(address, host):
    assert remote_host(address) == host


def test_urls_are_found_in_prose():
    text = "Read https://a.example/x, then www.b.example (or http://c.example)."
    assert web_urls(text) == ["https://a.example/x", "http://c.example"]
    assert linked_hosts(text) == ["a.example", "www.b.example", "c.example"]


def test_a_web_address_comes_apart_as_written():
    assert web_address("a.example:81?q") == ("", "a.example:81", "?q")
    assert web_address("no address") is None
