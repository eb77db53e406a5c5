# `make docs` builds the manual into site/.
site_name: levbag
use_directory_urls: false  # so that the site can be read from disk

theme:
  name: mkdocs
  highlightjs: false  # It would be loaded from the internet.

markdown_extensions:
  - pymdownx.superfences  # Python-Markdown's own fences don't work inside a list.
  - pymdownx.highlight: {use_pygments: false}

hooks:
  - docgen/linked_files.py

# Under --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Contents: index.md
  - Tutorials:
      - tutorials/fraud.md
      - tutorials/tickets.md
      - tutorials/dataframe.md
  - How-to guides:
      - Build a model:
          - how-to/evaluate.md
          - how-to/init.md
          - how-to/backtests.md
          - how-to/late-labels.md
          - how-to/aggregates.md
          - how-to/text.md
          - how-to/flag-rate.md
          - how-to/comparing.md
          - how-to/tuning.md
          - how-to/reports.md
      - Deploy:
          - how-to/image.md
          - how-to/kubernetes.md
          - how-to/security.md
          - how-to/debezium.md
          - how-to/http.md
          - how-to/output.md
          - how-to/scaling.md
      - Operate:
          - how-to/operations.md
          - how-to/dashboard.md
          - runbook.md
          - how-to/snapshots.md
          - how-to/challengers.md
          - how-to/upgrading.md
      - Contribute:
          - how-to/development.md
  - Reference:
      - Settings and interfaces:
          - reference/configuration.md
          - reference/model-settings.md
          - reference/commands.md
          - reference/metrics.md
          - reference/monitoring.md
          - reference/python.md
          - reference/http-api.md
          - reference/chart.md
          - reference/kafka.md
          - reference/compatibility.md
          - reference/glossary.md
      - Data:
          - reference/events.md
          - reference/formats.md
          - reference/output.md
          - reference/files.md
          - reference/generators.md
          - reference/stored-formats.md
      - Rules:
          - reference/init.md
          - reference/backtests.md
          - reference/late-labels.md
          - reference/aggregates.md
          - reference/snapshots.md
          - reference/challengers.md
          - reference/analysis.md
  - Explanation:
      - How it works:
          - explanation/overview.md
          - explanation/guarantees.md
          - explanation/architecture.md
          - explanation/learners.md
          - explanation/experts.md
          - explanation/boosting.md
          - explanation/flag-rate.md
      - How well it works:
          - explanation/accuracy.md
          - explanation/benchmarks.md
          - explanation/faults.md
