site_name: napari-scaletemplate
site_description: Find landmarks and outlines in 2D and 3D images from a few examples

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - tutorial.md
  - Tasks:
      - landmarks.md
      - segmentation.md
      - study.md
      - scripting.md
      - cluster.md
      - migrating.md
  - Widgets:
      - editor.md
      - sampler.md
      - scale-space.md
  - Methods:
      - method.md
      - wilson.md
      - pizer.md
  - Reference:
      - command-line.md
      - formats.md
      - api.md
      - accuracy.md
      - speed.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
