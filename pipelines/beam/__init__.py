"""The Beam graph of a build, and the transforms that users put into pipelines of their own."""
