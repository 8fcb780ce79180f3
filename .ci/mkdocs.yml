# The manual as a site: mkdocs serve -f .ci/mkdocs.yml
site_name: Graph cut priors
docs_dir: ../docs
site_dir: ../dist/site
exclude_docs: "*.py"
strict: true
theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another site
validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start here: index.md
  - Walk-throughs:
      - walkthroughs/mitochondria.md
      - walkthroughs/dense-slice.md
      - walkthroughs/neurites.md
      - walkthroughs/retina-study.md
  - Panels:
      - objects.md
      - layers.md
      - layers-study.md
      - regions.md
      - measure.md
      - saving.md
  - Python and commands:
      - api.md
      - cells.md
      - learning.md
      - everything.md
      - following.md
      - editing.md
      - files.md
      - batch.md
  - Methods:
      - em-method.md
      - layers-method.md
      - regions-method.md
  - Benchmarks:
      - benchmarks.md
      - benchmarks/cells.md
      - benchmarks/everything.md
      - benchmarks/gestures.md
      - benchmarks/layers.md
      - benchmarks/regions.md
      - benchmarks/measure.md
  - For maintainers:
      - architecture.md
      - adding-a-prior.md
