"""The Grafana dashboard. `python -m deploy.dashboard` writes it into the chart."""
