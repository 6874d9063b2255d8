"""How a list of steps is cut into passes."""

import pytest

from c4forge.pipelines import load_recipe
from c4forge.pipelines.build.planner import plan_passes


def passes_of(steps):
    return plan_passes(load_recipe(steps=steps).placed_steps)


@pytest.mark.parametrize(
    ("steps", "rounds"),
    [
        ("strip_lines,split", [[]]),
        ("newest_capture,clean_lines,dedup,split", [["newest_capture"], ["dedup"]]),
        ("newest_capture,allow_urls,dedup", [["newest_capture", "allow_urls"], ["dedup"]]),
        ("allow_urls,newest_capture", [["allow_urls"], ["newest_capture"]]),
        ("dedup,dedup", [["dedup"], ["dedup"]]),
    ],
)
def test_each_corpus_step_has_a_round_unless_it_can_share_one(steps, rounds):
    *staging_passes, last_pass = passes_of(steps)
    assert [[placed.step.name for placed in one.keyed] for one in staging_passes] == rounds
    assert not last_pass.keyed


@pytest.mark.parametrize(
    ("corpus_step", "runs_ahead"), [("newest_capture", True), ("near_duplicates", False)]
)
def test_page_steps_run_ahead_only_of_a_step_that_allows_it(corpus_step, runs_ahead):
    first_pass = passes_of(f"{corpus_step},english_only")[0]
    assert (first_pass.steps[-1].step.name == "english_only") == runs_ahead


@pytest.mark.parametrize(("between", "stages"), [("bad_words", False), ("clean_lines", True)])
def test_a_pass_stages_pages_only_if_it_changes_them(between, stages):
    assert passes_of(f"near_duplicates,{between},dedup")[1].stages_pages == stages
