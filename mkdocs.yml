site_name: robuststat
site_dir: build/manual
strict: true
use_directory_urls: false  # so that the pages also work when opened as files
extra_css: [manual.css]
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
hooks: [scripts/api_page.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            show_source: false
            show_root_heading: true
            show_root_full_path: false
nav:
  - index.md
  - Summaries: [summaries.md, rules.md, custom-rules.md, groups.md, covariance.md]
  - Regression: [regression.md, inference.md, many.md, plugins.md, model-selection.md, plots.md]
  - More models: [kernel.md, sparse.md, impatient.md]
  - Scaling out: [streams.md, dask.md, cli.md]
  - From other tools: [r.md, moving.md]
  - Theory: [methods.md, bounds.md, datasets.md]
  - Reference: [api.md, performance.md, formats.md, architecture.md]
