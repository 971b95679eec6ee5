site_name: ferrofit
site_dir: build/site
strict: true
# So that links work when the pages are opened from the disk.
use_directory_urls: false
exclude_docs: "*.py*"
extra_css: [_site/style.css]
hooks: [docs/_site/hooks.py]
watch: [README.md, python/ferrofit]

nav:
  - Home: index.md
  - Getting started:
      - differences.md
      - parity.md
      - input.md
  - Models:
      - weighted-nb.md
      - naive-bayes.md
      - logistic.md
      - inference.md
      - svc.md
      - text.md
  - Using a model:
      - review.md
      - plots.md
      - saving.md
      - deploying.md
      - scaling.md
  - The project:
      - performance.md
      - reproductions.md
      - data.md
      - architecture.md
      - solver.md
      - CHANGELOG.md
  # docs/_site/hooks.py adds the API reference.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.footer, navigation.sections]

markdown_extensions:
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: null
            extensions: [docs/_site/docstrings.py]
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
