# The sources are in analyzer, annotations, reports and tools; see docs/architecture.md.
