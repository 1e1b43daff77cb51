site_name: proxmap
site_description: Maps, groups and rankings, with a verdict on each
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

nav:
  - index.md
  - Tutorials:
      - tutorials/ecology.md
      - tutorials/ratings.md
      - tutorials/regions.md
      - tutorials/pipeline.md
  - Manual:
      - input.md
      - formats.md
      - measures.md
      - maps.md
      - unfolding.md
      - groups.md
      - ranking.md
      - trust.md
      - models.md
      - report.md
      - app.md
      - command-line.md
      - large-data.md
      - scikit-learn.md
      - switching.md
  - Reference:
      - reference/python.md
      - reference/commands.md
      - methods.md
      - map-format.md
      - performance.md
      - architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - tables

hooks: [scripts/mkdocs_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            heading_level: 3
