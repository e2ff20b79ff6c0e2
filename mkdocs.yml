site_name: advbench
site_description: Find the small edits that fool a text classifier, mend it, and prove the mend.
strict: true
# So that the built pages also open straight from the disk.
use_directory_urls: false
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}

theme:
  name: material
  # No request goes to another host.
  font: false
  features: [navigation.sections, content.code.copy]
extra_javascript: [sortable.js]
extra_css: [tables.css]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
  - toc: {permalink: true, toc_depth: 4}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., attacks, defenses]
          options:
            preload_modules: [advbench_runtime]
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
            merge_init_into_class: true
            heading_level: 3
            members_order: source
            separate_signature: true
            show_signature_annotations: true

nav:
  - Start here: index.md
  - Guides:
      - Measure and harden a classifier: your-data.md
      - Guard a filter: filters.md
      - Compare your defense: compare.md
  - Concepts:
      - Threats: threats.md
      - Figures: metrics.md
      - Findings: findings.md
  - Defenses:
      - Which to pick: leaderboard.md
      - Guard: guard.md
      - Steady: steady.md
      - Normalize: normalize.md
      - Published defenses: defenses.md
      - The two papers: reproduction.md
  - Reference:
      - Command line: command-line.md
      - Python: python.md
      - API: api.md
      - Data: data.md
      - Models: models.md
      - Services: services.md
      - The papers' attacks: attacks.md
      - Reports: reports.md
      - Stored results: results.md
      - Shipping: shipping.md
      - Ray: cluster.md
      - Speed: speed.md
      - Writing a plugin: plugins.md
  - The project:
      - Architecture: architecture.md
      - Changelog: changelog.md
      - Credits: credits.md
