"""Datasets and estimates for people: tables of text, and the HTML page."""
