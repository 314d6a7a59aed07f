site_name: ensprune
site_description: Find the handful of models that does the job of hundreds.
site_dir: .site
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: examples/
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - Start: index.md
  - Guides:
      - Shrink a forest or a booster: shrink.md
      - Judge the result: judging.md
      - Deploy it: deploy.md
      - Select from saved predictions: predictions.md
      - Prune row by row: routing.md
      - Choose a method: choosing.md
      - Compare and ablate: studies.md
      - From a measure to a paper: experiment.md
      - Write a plugin: plugins.md
      - DivP explained: divp.md
  - Reference:
      - Catalogue: catalogue.md
      - Name strings: names.md
      - Command line: cli.md
      - Files and limits: files.md
      - Changelog: changelog.md
      - Architecture: architecture.md
  - API:
      - Pruning: api/pruning.md
      - Routing: api/routing.md
      - Files and errors: api/files.md
      - Studies and plots: api/studies.md
      - Plugins: api/plugins.md
  - Measured:
      - What pruning gains: results.md
      - The two papers: papers.md
      - Speed and scale: speed.md
