"""The quality and cost of the rules that choose among samples."""
