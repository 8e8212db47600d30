"""Loads the plugin in a checkout where the package has not been installed."""

pytest_plugins = ["cuda_harness.plugin"]
