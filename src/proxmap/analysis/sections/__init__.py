"""The topics of an analysis. `pipeline.SECTIONS` lists them, and a step loads only its own."""
