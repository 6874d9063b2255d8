"""Which staged passes a later build uses again, and which it must run anew."""

import json
import os

import pytest
from crawls import documents, members, random_records, shard_bytes, write_wet

from c4forge.pipelines import build_corpus, load_recipe


class Rebuilder:
    """Builds one folder of inputs again and again with --keep-work, and tells which passes each build ran."""

    def __init__(self, folder):
        self.inputs = folder / "in"
        self.output = folder / "out"
        self.fresh_output = folder / "fresh"

    def build(self, **changes):
        """Return the number of files that went through the first pass, and through the second."""
        recipe = load_recipe(**changes)
        before = self.markers()
        build_corpus(self.inputs, self.output, recipe, workers=1, overwrite=True, keep_work=True)
        written = [path for path, moment in self.markers().items() if before.get(path) != moment]
        # A marker holds the time of each pass so far.
        numbers = [len(json.loads(path.read_text())["result"]["seconds"]) for path in written]
        return numbers.count(1), numbers.count(2)

    def rebuild(self, **changes):
        """Do the same, and check the result against that of a build with no staged work."""
        passes_run = self.build(**changes)
        build_corpus(self.inputs, self.fresh_output, load_recipe(**changes), workers=1, overwrite=True)
        assert shard_bytes(self.output) == shard_bytes(self.fresh_output)
        assert self.manifest_of(self.output) == self.manifest_of(self.fresh_output)
        return passes_run

    def markers(self):
        return {path: path.stat().st_mtime_ns for path in self.output.glob(".c4forge-work/*/passes/*.json")}

    @staticmethod
    def manifest_of(corpus):
        return (corpus / "manifest.json").read_text()


@pytest.fixture
def builds(tmp_path):
    """Give a `Rebuilder` with two inputs. The recipe c4 stages two passes over each."""
    builds = Rebuilder(tmp_path)
    for seed, name in enumerate(["b.gz", "c.gz"]):
        write_wet(builds.inputs / name, random_records(seed, 40))
    return builds


def test_a_changed_step_reruns_only_its_own_pass_and_the_later_ones(builds):
    assert builds.build() == (2, 2)
    assert builds.rebuild(validation_one_in=3) == (0, 0)
    assert builds.rebuild(span_sentences=2) == (0, 2)
    assert builds.rebuild(min_sentences=9) == (2, 2)
    assert builds.build() == (0, 0)


def test_a_list_with_new_content_reruns_the_passes_that_read_it(builds, tmp_path):
    domains = tmp_path / "domains.txt"
    domains.write_text("example.net\n")
    assert builds.build(block_domains=domains) == (2, 2)
    assert documents(builds.output)

    domains.write_text("example.net\n")
    assert builds.build(block_domains=domains) == (0, 0)

    # Neither the file's size nor its time shows this change.
    was = domains.stat()
    domains.write_text("example.org\n")
    os.utime(domains, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert builds.rebuild(block_domains=domains) == (2, 2)
    assert not documents(builds.output)


def test_only_added_repaired_or_changed_files_are_read_again(builds):
    whole = (builds.inputs / "c.gz").read_bytes()
    (builds.inputs / "c.gz").write_bytes(b"".join(members(random_records(1, 40)))[:-999])
    # After damage, the work stays without --keep-work.
    build_corpus(builds.inputs, builds.output, allow_damaged=True)

    # The second pass depends on the pages of all the files.
    (builds.inputs / "c.gz").write_bytes(whole)
    added = builds.inputs / "a.wet"
    added.write_bytes(b"".join(random_records(2, 40)))
    assert builds.rebuild() == (2, 3)

    was = added.stat()
    added.write_bytes(added.read_bytes().replace(b" the ", b" one "))
    os.utime(added, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert builds.rebuild() == (1, 3)

    added.unlink()
    assert builds.rebuild() == (0, 2)

    build_corpus(builds.inputs, builds.output, overwrite=True)
    assert documents(builds.output)
    assert not list(builds.output.glob(".*"))


def test_only_the_file_whose_staged_pages_were_emptied_is_read_again(builds):
    builds.build()
    next(builds.output.glob(".c4forge-work/*/passes/*.pages")).write_bytes(b"")
    assert builds.rebuild(span_sentences=2) == (1, 2)
