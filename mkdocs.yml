site_name: mieeg-bench
site_description: Find out which motor-imagery EEG decoder is really better, and then use it.
use_directory_urls: false # so that site/index.html also opens without a server

# `make docs` turns each warning into a failure.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# The pages ask no other host for anything. Web fonts would, and so would a `repo_url`.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [theme/wide.css]
exclude_docs: "*.py"

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false # reads the source, and never imports torch or MOABB
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/theme/defaults.py]
            heading_level: 3
            members: false
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Tutorials:
      - Installing: index.md
      - examples/first-comparison.md
      - examples/own-network.md
      - examples/adversarial.md
      - examples/own-files.md
      - examples/public-to-lab.md
      - examples/live.md
      - examples/person-to-onnx.md
  - How-to:
      - recordings.md
      - extending.md
      - transfer.md
      - sweeps.md
      - search.md
      - calibration.md
      - running.md
      - cluster.md
      - python.md
      - mlflow.md
      - predicting.md
      - personal.md
      - online.md
      - export.md
      - leaderboard.md
      - papers.md
  - Reference:
      - studies.md
      - datasets.md
      - formats.md
      - pipelines.md
      - report.md
      - explain.md
      - api.md
      - development.md
  - Background:
      - results.md
      - training.md
      - adaptation.md
      - chance.md
      - models/rmfnet.md
      - models/mfmsrnet.md
      - models/mbft.md
      - models/best.md
      - speed.md
      - tried.md
