"""The table that `c4forge plan` prints."""

import datetime

from .plan import Plan
from .terminal import say


def print_plan(plan: Plan) -> None:
    def size(count: int) -> str:
        unit, name = next((pair for pair in ((1e12, "TB"), (1e9, "GB")) if count >= pair[0]), (1e6, "MB"))
        return f"{count / unit:,.1f} {name}"

    wall_time = datetime.timedelta(seconds=round(plan.wall_hours * 3600))
    rows = {
        "Input": f"{plan.files:,} files, {size(plan.input_bytes)} ({size(plan.inflated_bytes)} inflated)",
        "Pages": f"{plan.pages:,}",
        "Documents": f"{plan.documents:,}",
        "Output": size(plan.output_bytes),
        "Staging": size(plan.staging_bytes),
        "Shuffle": size(plan.shuffle_bytes),
        "CPU-hours": f"{plan.cpu_hours:,.3f}",
        "Wall time": f"{wall_time} with {plan.workers:,} workers ({plan.cores:,} cores)",
    }
    if plan.driver_bytes is not None:
        rows["Keys in memory"] = f"up to {size(plan.driver_bytes)}"
        rows["Quota and dollars"] = "none on this machine; add --runner spark or dataflow"
    if plan.quota and plan.dollars:
        rows["Quota"] = (
            "{vcpus:,} vCPUs, {memory_gb:,} GB RAM, {disk_gb:,} GB disk, {addresses:,} IPs".format(
                **plan.quota
            )
        )
        rows["Dollars"] = f"at the prices of {plan.prices_date}, without transfer between clouds"
        rows |= {f"  {name.replace('_', ' ')}": f"${cost:,.2f}" for name, cost in plan.dollars.items()}
    say(f"A projection from {plan.sampled_files:,} files, at this machine's speed.", "")
    say(*(f"{label:<20} {value}" for label, value in rows.items()))
    if plan.sampled_files < plan.files:
        say("", "More files share more text, so dedup will leave somewhat fewer documents and bytes.")
