"""Projects a build's sizes, time and cost from a few of its files."""

from .projection import Plan as Plan
from .projection import plan_build as plan_build
