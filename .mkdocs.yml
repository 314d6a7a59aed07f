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
nav:
  - Start: index.md
  - Guides:
      - Shrink a forest or a booster: shrink.md
      - Select from saved predictions: predictions.md
      - Choose a method: choosing.md
      - Compare and ablate: studies.md
      - Write a plugin: plugins.md
      - DivP explained: divp.md
  - Reference:
      - Catalogue: catalogue.md
      - Name strings: names.md
      - Command line: cli.md
      - Files and limits: files.md
      - API: api.md
      - Architecture: architecture.md
  - Measured:
      - What pruning gains: results.md
      - The two papers: papers.md
      - Speed and scale: speed.md
