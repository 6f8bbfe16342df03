"""scripts/compare: times wick beside its peers. docs/performance.md describes the method."""
