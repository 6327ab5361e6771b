"""Numbered weightings of a sample's rows, and the sample statistics under each."""
