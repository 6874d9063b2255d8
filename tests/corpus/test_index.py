"""The index, whose look-ups read only the row groups that they need."""

import pyarrow.parquet as pq
from crawls import random_records, write_wet

from c4forge.pipelines import load_recipe
from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.corpus import index, index_writer
from c4forge.pipelines.corpus.url_index import Place
from c4forge.pipelines.inputs.inputs import Inputs


def test_look_ups_do_not_depend_on_the_size_of_row_groups(tmp_path, monkeypatch):
    for seed in range(2):
        write_wet(tmp_path / "in" / f"{seed}.gz", random_records(seed, 60))
    places = [Place(file, page) for file in range(2) for page in range(60)]

    def build_and_look_up(name):
        job = Job.of(tmp_path / name, load_recipe())
        build_in_process(job, Inputs.of(tmp_path / "in").find_sources())
        opened = OpenCorpus(tmp_path / name).index
        return opened.outcomes(places), [opened.cuts(place) for place in places]

    outcomes, cuts = build_and_look_up("large")
    stored_cuts = sum(pq.read_metadata(path).num_rows for path in tmp_path.glob("large/index/cuts-*"))
    assert sum(map(len, cuts)) == stored_cuts

    # The cuts of some page now fill more than one group.
    for module in (index, index_writer):
        monkeypatch.setattr(module, "GROUP_ROWS", 3)
    assert max(map(len, cuts)) > 3
    assert build_and_look_up("small") == (outcomes, cuts)
    assert all(pq.read_metadata(path).num_row_groups > 1 for path in tmp_path.glob("small/index/*.parquet"))
