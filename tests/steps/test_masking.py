"""What masking replaces, what it leaves, and that a second masking changes nothing."""

import ipaddress
import random

import numpy as np
import pytest

from c4forge.pipelines.rules.masking import mask_addresses
from c4forge.pipelines.text.texts import Texts

EMAIL, V4, V6 = "email@example.com", "192.0.2.1", "2001:db8::1"


def mask(texts, emails=True, ips=True):
    masked, counts = mask_addresses(Texts.of(texts), emails, ips)
    return masked.strings(), counts.tolist()


@pytest.mark.parametrize(
    ("form", "address"),
    [
        ("{}", "a@b.cc"),
        ("Write to {}.", "jo.o'neil+news@mail.some-place.test"),
        ("<mailto:{}?subject=x>", "JO_1@PLACE.TEST"),
        ("'{}'", "1234@163.test"),
        ("wait...{}.Then go", "müller@bücher.test"),
        ("邮箱{}谢谢", "jo@place.test"),
        ("{}555-0100", "jo@place.test"),
        ("{}", "54.156.90.21@place.test"),
        ("/login?user={}&next=1", "jane%40gmail.com"),
        ("{}", "jane%2540gmail.com"),
        ("Write to {}.", "jane&#64;gmail.com"),
        ("Write to {}.", "jane＠gmail.com"),
        ("邮箱：{}。", "张三@qq.com"),
        ("{}", "jo.张三@qq.com"),
        ("{}: the office", "office@place.test"),
        ("{}:hunter2", "jo@place.test"),
    ],
)
def test_email_addresses_are_masked(form, address):
    assert mask([form.format(address)]) == ([form.format(EMAIL)], [[1, 0]])


@pytest.mark.parametrize(
    ("form", "address"),
    [
        ("{}", "54.156.90.21"),
        ("It came from {}.", "172.32.0.1"),
        ("http://{}:8080/x", "1.2.3.4"),
        ("The server is at {}, they say", "5.6.7.8"),
        ("Try {}", "8.8.8.8"),
        ("Posted from {}", "24.16.5.101"),
        ("It was {} again", "24.16.5.101"),
        ("root@{}", "5.6.7.8"),
        ("地址{}是", "223.255.255.254"),
        ("[{}]:443", "2606:4700:4700::1111"),
        ("IPv6:{}.", "2A00:1450:4001:081B:0000:0000:0000:200E"),
        ("{}: no answer", "2a03:2880::1"),
    ],
)
def test_public_ip_addresses_are_masked(form, address):
    assert mask([form.format(address)]) == ([form.format(V6 if ":" in address else V4)], [[0, 1]])


@pytest.mark.parametrize(
    "text",
    [
        *("", "@handle", "me @ home.now", "jo@localhost", "logo@2x.png", "react@19.2", "lib@1.0.0-rc.final"),
        *("git@host.test:team/repo.git", "ssh://jo@host.test/repo.git", "scp a jo@host.test:~/b", "up 5%40"),
        *("jo\n@place.test", "jo@\nplace.test", "site.test/@jo.doe", EMAIL, V4, V6),
        *("10.1.2.3", "127.0.0.1", "192.168.40.50", "172.31.99.1", "255.255.255.0", "IP 0.0.0.0"),
        *(
            "version 54.156.90.21",
            "v54.156.90.21",
            "Chrome/120.0.0.0",
            "Server: resty/1.9.7.1",
            "Lucee 5.3.6.61",
        ),
        *("4.1.1.1 Scope", "On the server, see Section\xa07.8.2.1.", "server\n1.2.3.4", "1.3.6.1.4.1.311"),
        *(
            "31.12.2020",
            "31.12.99.10.30",
            "01.45.67.89",
            "1.121.319.953",
            "54.156.90.256",
            "54.156.90.21.in.test",
        ),
        *("::1", "fe80::2a00:1:2:3", "2001:db8:1::2", "2a00:1450::/32", "2019:10:12:30:45", "x[2048::2]"),
        *("2a00:1::2::3", "2a00:1:2:3:4:5:6:7:8", "std::vector", "20:1a:2b:3c:4d:5e", "2a00:1::12345"),
    ],
)
def test_lookalikes_are_left(text):
    assert mask([text]) == ([text], [[0, 0]])


def test_addresses_are_public_where_python_says_so():
    rng = random.Random(1)
    v4 = [ipaddress.IPv4Address(rng.getrandbits(32)) for _ in range(20_000)]
    groups = [
        [rng.randint(0x2400, 0x2C0F), 1] + [rng.choice([0, rng.getrandbits(16)]) for _ in range(5)]
        for _ in range(500)
    ]
    v6 = [ipaddress.IPv6Address(":".join(f"{group:x}" for group in [*each, 1])) for each in groups]
    texts, _ = mask([f"IP {address}" for address in v4 + v6])
    expected = [V4 if address.is_global and not address.is_multicast else address for address in v4]
    assert texts == [f"IP {address}" for address in expected + [V6] * len(v6)]


def test_each_kind_has_its_own_switch_and_count():
    text = "a@b.test, c@d.test\n54.156.90.21"
    assert mask([text, "none"]) == ([f"{EMAIL}, {EMAIL}\n{V4}", "none"], [[2, 1], [0, 0]])
    assert mask([text], ips=False) == ([f"{EMAIL}, {EMAIL}\n54.156.90.21"], [[2, 0]])
    assert mask([text], emails=False) == ([f"a@b.test, c@d.test\n{V4}"], [[0, 1]])
    assert mask([text], False, False) == ([text], [[0, 0]])
    assert mask([]) == ([], [])


def test_an_address_does_not_span_two_texts():
    halves = ["jo", "@place.test ", "jo@place", ".test 54.156", ".90.21"]
    assert mask(halves)[0] == halves


def test_masking_keeps_lines_and_order_and_is_done_after_once():
    rng = random.Random(2)
    pieces = [
        *"@@..::-_+/' \né中1a",
        "::",
        "a@b.cc",
        ".com",
        "IP ",
        "v ",
        "1.2.3.4",
        "8.8.8.8",
        "154.156.190.121",
    ]
    pieces += ["2a00:1::2", "2a00", EMAIL, V4, V6, " " * 15]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 12))) for _ in range(50_000)]
    masked, counts = mask(texts)
    assert min(np.sum(counts, axis=0)) > 1000
    assert mask(masked) == (masked, [[0, 0]] * len(texts))
    assert [text.count("\n") for text in masked] == [text.count("\n") for text in texts]
    assert [any(count) for count in counts] == [old != new for old, new in zip(texts, masked, strict=True)]
    backwards = Texts.of(texts).take(np.arange(len(texts))[::-1])
    assert mask_addresses(backwards, True, True)[0].strings() == masked[::-1]


def test_long_runs_of_one_thing():
    """Any step that is quadratic would keep this from ending."""
    runs = [piece * (190_000 // len(piece)) for piece in (*"@.:2", "a@", "1.", "2a00:", "a.")]
    runs += ["a" * 190_000 + "@", "a@" + "1." * 95_000]
    assert mask(runs) == (runs, [[0, 0]] * len(runs))
    assert mask(["a@b.cc " * 27_000]) == ([f"{EMAIL} " * 27_000], [[27_000, 0]])
