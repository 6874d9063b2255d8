"""What masking replaces, what it leaves, and that a second masking changes nothing."""

import ipaddress
import random

import numpy as np
import pytest

from c4forge.pipelines import Page, load_recipe
from c4forge.pipelines.steps.core.run import run_steps
from c4forge.pipelines.steps.masking import MaskEmails, MaskIps
from c4forge.pipelines.text.texts import Texts

EMAIL = "email@example.com"
V4 = "192.0.2.1"
V6 = "2001:db8::1"


def mask(texts, steps="mask_emails,mask_ips", **settings):
    """Return the masked texts, and for each of them its numbers of e-mail addresses and of IP addresses."""
    recipe = load_recipe(steps=steps, **settings)
    pages = recipe.batch_of_pages([Page("", text) for text in texts])
    masked = run_steps(recipe.placed_steps, pages)
    counts = [[0, 0] for _ in texts]
    for page, label, amount in pages.log.counts.rows().tolist():
        kind = ["emails", "ip_addresses"].index(pages.log.labels[label].detail)
        counts[page][kind] = amount
    return masked.text.strings(), counts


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


LOOKALIKES = {
    "no e-mail address": ["", "@handle", "me @ home.now", "jo@localhost", "site.test/@jo.doe", "up 5%40"],
    "file or package": ["logo@2x.png", "react@19.2", "lib@1.0.0-rc.final"],
    "SSH remote": ["git@host.test:team/repo.git", "ssh://jo@host.test/repo.git", "scp a jo@host.test:~/b"],
    "two lines": ["jo\n@place.test", "jo@\nplace.test", "server\n1.2.3.4"],
    "mask": [EMAIL, V4, V6],
    "private IPv4": ["10.1.2.3", "127.0.0.1", "192.168.40.50", "172.31.99.1", "255.255.255.0", "IP 0.0.0.0"],
    "version": ["version 54.156.90.21", "v54.156.90.21", "Lucee 5.3.6.61"],
    "product": ["Chrome/120.0.0.0", "Server: resty/1.9.7.1"],
    "section": ["4.1.1.1 Scope", "On the server, see Section\xa07.8.2.1.", "1.3.6.1.4.1.311"],
    "date or number": ["31.12.2020", "31.12.99.10.30", "01.45.67.89", "1.121.319.953"],
    "no IPv4 address": ["54.156.90.256", "54.156.90.21.in.test"],
    "private IPv6": ["::1", "fe80::2a00:1:2:3", "2001:db8:1::2"],
    "malformed IPv6": ["2a00:1450::/32", "2a00:1::2::3", "2a00:1:2:3:4:5:6:7:8", "2a00:1::12345"],
    "other colons": ["2019:10:12:30:45", "x[2048::2]", "std::vector", "20:1a:2b:3c:4d:5e"],
}


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_lookalikes_are_left(kind):
    for text in LOOKALIKES[kind]:
        assert mask([text]) == ([text], [[0, 0]])


SETTINGS = {
    # The text, what the defaults make of it, another value, and what that makes of it.
    "max_unspaced_name_letters": ("请联系张三丰@qq.com", f"请联{EMAIL}", 12, f"请联系{EMAIL}"),
    "letters_per_ideograph": ("请联系张三丰@qq.com", f"请联{EMAIL}", 8, f"请联系张{EMAIL}"),
    "max_version_number": ("Try 31.2.3.4", "Try 31.2.3.4", 30, f"Try {V4}"),
    "max_major_before_large_build": ("Lucee 9.3.6.61", "Lucee 9.3.6.61", 8, f"Lucee {V4}"),
    "max_cue_words": ("server is now at 5.6.7.8", f"server is now at {V4}", 3, "server is now at 5.6.7.8"),
    "max_cue_bytes": (f"{'IP':48}5.6.7.8", f"{'IP':48}{V4}", 47, f"{'IP':48}5.6.7.8"),
}


@pytest.mark.parametrize("setting", [*MaskEmails.settings(), *MaskIps.settings()])
def test_each_setting_changes_the_outcome(setting):
    text, by_default, value, changed = SETTINGS[setting]
    assert mask([text])[0] == [by_default]
    assert mask([text], **{setting: value})[0] == [changed]


def test_addresses_are_public_where_python_says_so():
    rng = random.Random(1)
    v4 = [ipaddress.IPv4Address(rng.getrandbits(32)) for _ in range(20_000)]
    v6 = []
    for _ in range(500):
        middle = [rng.choice([0, rng.getrandbits(16)]) for _ in range(5)]
        groups = [rng.randint(0x2400, 0x2C0F), 1, *middle, 1]
        v6.append(ipaddress.IPv6Address(":".join(f"{group:x}" for group in groups)))
    texts, _ = mask([f"IP {address}" for address in v4 + v6])
    expected = [V4 if address.is_global and not address.is_multicast else address for address in v4]
    assert texts == [f"IP {address}" for address in expected + [V6] * len(v6)]


def test_each_kind_has_its_own_step_and_count():
    text = "a@b.test, c@d.test\n54.156.90.21"
    assert mask([text, "none"]) == ([f"{EMAIL}, {EMAIL}\n{V4}", "none"], [[2, 1], [0, 0]])
    assert mask([text], "mask_emails") == ([f"{EMAIL}, {EMAIL}\n54.156.90.21"], [[2, 0]])
    assert mask([text], "mask_ips") == ([f"a@b.test, c@d.test\n{V4}"], [[0, 1]])
    assert mask([text], "none") == ([text], [[0, 0]])


@pytest.mark.parametrize("step", [MaskEmails(), MaskIps()], ids=lambda step: step.name)
def test_no_texts(step):
    masked = step.mask(Texts.of([]))
    assert masked.texts.strings() == masked.counts.tolist() == []


def test_an_address_does_not_span_two_texts():
    halves = ["jo", "@place.test ", "jo@place", ".test 54.156", ".90.21"]
    assert mask(halves)[0] == halves


def test_masking_keeps_lines_and_order_and_is_done_after_once():
    rng = random.Random(2)
    pieces = [*"@@..::-_+/' \né中1a", "::", "a@b.cc", ".com", "IP ", "v ", "1.2.3.4", "8.8.8.8"]
    pieces += ["154.156.190.121", "2a00:1::2", "2a00", EMAIL, V4, V6, " " * 15]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 12))) for _ in range(50_000)]
    masked, counts = mask(texts)
    assert min(np.sum(counts, axis=0)) > 1000
    assert mask(masked) == (masked, [[0, 0]] * len(texts))
    assert [text.count("\n") for text in masked] == [text.count("\n") for text in texts]
    assert [any(count) for count in counts] == [old != new for old, new in zip(texts, masked, strict=True)]
    backwards = Texts.of(texts).take(np.arange(len(texts))[::-1])
    assert MaskEmails().mask(backwards).texts.strings() == mask(texts, "mask_emails")[0][::-1]
    assert MaskIps().mask(backwards).texts.strings() == mask(texts, "mask_ips")[0][::-1]


def test_long_runs_of_one_thing():
    """Any step that is quadratic would keep this from ending."""
    runs = [piece * (190_000 // len(piece)) for piece in (*"@.:2", "a@", "1.", "2a00:", "a.")]
    runs += ["a" * 190_000 + "@", "a@" + "1." * 95_000]
    assert mask(runs) == (runs, [[0, 0]] * len(runs))
    assert mask(["a@b.cc " * 27_000]) == ([f"{EMAIL} " * 27_000], [[27_000, 0]])
