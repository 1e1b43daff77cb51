"""The whole job: a section for each topic, and the pipeline that runs them."""
