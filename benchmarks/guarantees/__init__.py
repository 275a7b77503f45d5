"""Whether certificates hold, in simulated worlds and on real rows."""
