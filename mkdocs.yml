site_name: robuststat
site_dir: build/manual
strict: true
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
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
  - R: r.md
  - Theory: [bounds.md, datasets.md]
  - Reference: [moving.md, api.md, methods.md, performance.md, formats.md, architecture.md]
