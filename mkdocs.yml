# The manual as a site. Build it with scripts/build-docs.
site_name: jtemporal
site_dir: build/site
use_directory_urls: false  # so that the pages also open from a disk
strict: true
validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.top]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

hooks: [scripts/site_pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {separate_signature: true, show_bases: false, show_source: false, heading_level: 2}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

not_in_nav: /source/
nav:
  - Home: index.md
  - Timelines: [timelines.md, merging.md, dates.md, outputs.md, extractor.md, models.md]
  - Transport:
      - solvers.md
      - geometries.md
      - exact.md
      - variants.md
      - gromov-wasserstein.md
      - one-dimension.md
      - defaults.md
      - own-solver.md
      - transport-examples.md
      - from-pot-and-ott.md
      - kernels.md
  - The papers: [eot.md, eot-results.md, ucgraph.md, ucgraph-results.md, papers.md, training.md, corpora.md]
  - Files: [formats.md, tables.md]
  - The project: [benchmarks.md, architecture.md]
  - Reference: [api.md]
