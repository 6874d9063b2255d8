"""c4forge plan"""

import argparse
import datetime
from typing import TYPE_CHECKING

from . import arguments
from .terminal import print_json, say

if TYPE_CHECKING:
    from ..runners.plan import Plan

SUMMARY = "project a build's sizes, time and cost from a few files"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_job(parser)
    parser.add_argument("--prices", metavar="FILE", help="a TOML file with your own prices")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ..runners.plan import plan_build

    plan = plan_build(
        args.inputs,
        arguments.recipe_of(args),
        **arguments.input_options(args),
        runner=args.runner,
        workers=args.workers,
        prices=args.prices,
    )
    if args.json:
        print_json(plan)
    else:
        _print_plan(plan)
    return 0


def _print_plan(plan: Plan) -> None:
    inflated = _size(plan.inflated_bytes)
    rows = {
        "Input": f"{plan.files:,} files, {_size(plan.input_bytes)} ({inflated} inflated)",
        "Pages": f"{plan.pages:,}",
        "Documents": f"{plan.documents:,}",
        "Output": _size(plan.output_bytes),
        "Staging": f"{_size(plan.staging_bytes)} in {plan.staged_objects:,} objects",
        "Shuffle": f"{_size(plan.shuffle_bytes)} in up to {plan.shuffle_elements:,} elements",
        "CPU-hours": f"{plan.cpu_hours:,.3f}",
        "Wall time": f"{_duration(plan.wall_hours)} with {plan.workers:,} workers ({plan.cores:,} cores)",
    }
    if plan.cleanup_hours is not None:
        rows["  of it clean-up"] = f"{_duration(plan.cleanup_hours)} for {plan.staged_objects:,} deletes"
    if plan.driver_bytes is not None:
        rows["Keys in memory"] = f"up to {_size(plan.driver_bytes)}"
        rows["Quota and dollars"] = "none on this machine; add --runner spark or dataflow"
    if plan.quota and plan.dollars:
        quota = "{vcpus:,} vCPUs, {memory_gb:,} GB RAM, {disk_gb:,} GB disk, {addresses:,} IPs"
        rows["Quota"] = quota.format(**plan.quota)
        rows["Projected dollars"] = f"at the prices of {plan.prices_date}"
        rows |= {f"  {name.replace('_', ' ')}": f"${cost:,.2f}" for name, cost in plan.dollars.items()}
    say(f"A projection from {plan.sampled_files:,} files, at this machine's speed.", "")
    say(*(f"{label:<23} {value}" for label, value in rows.items()))
    say("", "Left out:", *(f"  {item}" for item in plan.left_out))
    if plan.sampled_files < plan.files:
        say("", "More files share more text, so dedup will leave somewhat fewer documents and bytes.")


def _size(count: int) -> str:
    if count >= 1e12:
        return f"{count / 1e12:,.1f} TB"
    if count >= 1e9:
        return f"{count / 1e9:,.1f} GB"
    return f"{count / 1e6:,.1f} MB"


def _duration(hours: float) -> str:
    return str(datetime.timedelta(seconds=round(hours * 3600)))
