"""Comparisons with other libraries. Each `*_peer.py` runs in that library's own environment."""
