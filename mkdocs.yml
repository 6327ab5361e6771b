site_name: jaxfa
theme: readthedocs
use_directory_urls: false
nav:
  - index.md
  - tutorial.md
  - models.md
  - files.md
  - data.md
  - fitting.md
  - analysis.md
  - resampling.md
  - coverage.md
  - many.md
  - scale.md
  - confirmatory.md
  - invariance.md
  - posterior.md
  - items.md
  - classes.md
  - components.md
  - criteria.md
  - output.md
  - troubleshooting.md
  - peers.md
  - command.md
  - api.md
  - performance.md
  - architecture.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
