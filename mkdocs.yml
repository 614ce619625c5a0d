site_name: isogloss
docs_dir: docs
theme:
  font: false  # so that the site loads nothing from elsewhere
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            extensions: [unpack_typeddict]
            filters: ["!^_"]
            heading_level: 3
            show_labels: false
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - Learn: [tutorial.md, choosing.md, glossary.md]
  - Use:
      [commands.md, corpora.md, tables.md, voices.md, understanding.md, live.md, routing.md, page.md,
       sharing.md, phonotactics.md, finetuning.md, cluster.md, python.md]
  - Reference: [options.md, api.md, files.md]
  - Evidence: [methods.md, results.md, performance.md]
