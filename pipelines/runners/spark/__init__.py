"""Builds on Spark, through spark-submit in client mode."""

from .options import Spark as Spark
