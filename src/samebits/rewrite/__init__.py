"""The rewriting engine: a function as a graph of lanes, the rule type, and what applies rules."""
