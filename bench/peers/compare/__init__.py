"""scripts/compare: times wick beside its peers. docs/comparison.md describes the method."""
