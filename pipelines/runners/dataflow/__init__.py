"""Builds on Google Cloud Dataflow. The job lists its own files and commits its own manifest."""

from .job import DataflowJob as DataflowJob
from .submit import submit_to_dataflow as submit_to_dataflow
