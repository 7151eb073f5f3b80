"""Dialogue acts and next acts for whole forum archives."""
